//go:build integration

package integration

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// The broker of scripts/kafka takes unsigned tokens on its next port, and ends a session when its token expires.
func TestKafkaTokensAreRenewedInTime(t *testing.T) {
	t.Parallel()
	const lifetime = 4 * time.Second
	brokers := required(t, "MBATCH_TEST_KAFKA")
	host, port, _ := net.SplitHostPort(brokers)
	number, _ := strconv.Atoi(port)
	var issued atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expiry, encode := time.Now().Add(lifetime), base64.RawURLEncoding.EncodeToString
		if r.FormValue("scope") == "expired" {
			expiry = time.Now().Add(-time.Hour)
		}
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s."}`, encode([]byte(`{"alg":"none"}`)), encode(fmt.Appendf(nil, `{"sub":"me","exp":%d}`, expiry.Unix())))
	}))
	defer endpoint.Close()
	login := map[string]string{
		"kafka.bootstrap.servers": net.JoinHostPort(host, strconv.Itoa(number+1)), "kafka.security.protocol": "SASL_PLAINTEXT",
		"kafka.sasl.jaas.config":                    `OAuthBearerLoginModule required clientId="me" clientSecret="secret";`,
		"kafka.sasl.oauthbearer.token.endpoint.url": endpoint.URL,
	}
	source := sources.Kafka{Topics: []string{createTopic(t, brokers, 2)}, Options: login}
	sink := sinks.Kafka{Topic: createTopic(t, brokers, 2), Options: login}
	var warnings bytes.Buffer
	query, err := batch.Start(t.Context(), batch.Options{
		Checkpoint: t.TempDir(), Log: slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}, dataframe.NewSession().ReadStream(source, "n INT").WriteTo(sink))
	if err != nil {
		t.Fatal(err)
	}
	client, _ := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.DefaultProduceTopic(source.Topics[0]))
	defer client.Close()
	sent := 0
	for began := time.Now(); err == nil && time.Since(began) < 2*lifetime; sent++ {
		err = client.ProduceSync(t.Context(), kgo.StringRecord(`{"n":1}`)).FirstErr()
		time.Sleep(100 * time.Millisecond)
	}
	if err := errors.Join(err, query.ProcessAllAvailable(t.Context()), query.Stop()); err != nil || warnings.Len() > 0 {
		t.Fatal(err, &warnings)
	}
	rows, err := dataframe.CollectAs[struct{ N int32 }](t.Context(), dataframe.NewSession().Read(sources.Kafka{Topics: []string{sink.Topic}, Options: login}, "n INT"))
	if err != nil || len(rows) != sent || issued.Load() < 6 || issued.Load() > 20 {
		t.Errorf("%d of %d records, with %d tokens: %v", len(rows), sent, issued.Load(), err)
	}

	login["kafka.sasl.oauthbearer.scope"] = "expired"
	_, readErr := source.Open(t.Context(), connector.ReadSpec{})
	writeErr := dataframe.NewSession().SQL("SELECT 1 AS n").WriteTo(sink).Run(t.Context())
	for _, err := range []error{readErr, writeErr} {
		if err == nil || !strings.Contains(err.Error(), "has not expired") || errors.Is(err, connector.ErrUnavailable) {
			t.Error(err)
		}
	}
}
