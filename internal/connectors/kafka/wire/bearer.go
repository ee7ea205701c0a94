package wire

import (
	"context"
	"fmt"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
)

// bearer is the mechanism OAUTHBEARER with one token, which kafka-go lacks.
type bearer oauth.Auth

func (bearer) Name() string { return connection.OAuthBearer }

func (b bearer) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	_, first, err := oauth.Auth(b).AsMechanism().Authenticate(ctx, "")
	return b, first, err
}

// Next takes the broker's answer, which is empty unless it says why the token is refused.
func (bearer) Next(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	if len(challenge) > 0 {
		return false, nil, fmt.Errorf("%w: %.200s", kafka.SASLAuthenticationFailed, challenge)
	}
	return true, nil, nil
}
