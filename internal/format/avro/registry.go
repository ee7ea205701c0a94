package avro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

const (
	urlOption  = "schemaRegistryUrl"
	authOption = "schemaRegistryAuth"

	maxSchemas    = 10_000 // in a cache
	maxReferences = 1000   // of one schema, at all depths

	connectTimeout = 5 * time.Second
	requestTimeout = 30 * time.Second
	// unknownFor is how long an id stays unknown without asking again. It is short, since the id may yet be given out.
	unknownFor = time.Second

	schemaNotFound = 40403 // the registry's own error code
)

// registry is a client of Confluent's schema registry, or of one with its API. It is safe for concurrent use.
type registry struct {
	base string // has no credentials, so messages may show it
	user *url.Userinfo
	log  *slog.Logger

	fetching chan struct{} // held by the one worker that is asking
	mutex    sync.Mutex
	answers  map[uint32]answer
}

type answer struct {
	schema *Schema
	err    error
	at     time.Time
}

// readRegistry returns nil if the options name none.
func readRegistry(set *options.Set) *registry {
	text, given := set.Lookup(urlOption)
	auth, hasAuth := set.Lookup(authOption)
	if !given {
		if hasAuth {
			set.Fail(authOption, "it needs '%s'", urlOption)
		}
		return nil
	}
	// A password with a bare / or ? would be taken for a part of the address, and be shown with it.
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" ||
		strings.Contains(address.Path, "@") || strings.ContainsAny(text, "?#") || strings.Contains(address.Host, ",") {
		set.Fail(urlOption, "it is not one URL such as https://host:8081. A password with special characters goes in '%s'", authOption)
		return nil
	}
	r := &registry{user: address.User, fetching: make(chan struct{}, 1), answers: map[uint32]answer{}}
	if hasAuth {
		name, password, ok := strings.Cut(auth, ":")
		if !ok || r.user != nil {
			set.Fail(authOption, "it must be user:password, and the URL must then have none")
		}
		r.user = url.UserPassword(name, password)
	}
	address.User = nil
	r.base, r.log = strings.TrimRight(address.String(), "/"), slog.New(slog.DiscardHandler)
	return r
}

// reply is the body of any answer.
type reply struct {
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	ID        uint32 `json:"id"`
	ErrorCode int    `json:"error_code"`
	Message   string `json:"message"`
	status    int
}

// connect asks for an id that no schema has: the answer shows that a registry is there, and takes the credentials.
func (r *registry) connect(ctx context.Context, log *slog.Logger) error {
	r.log = log
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	got, err := r.get(limited, "/schemas/ids/0", time.Second)
	if err != nil && fault.As(err) == nil {
		return cmp.Or(ctx.Err(), r.unreachable(errors.New("it does not answer")))
	}
	if got.status == http.StatusForbidden { // permissions go by subject, and that id has none
		return nil
	}
	return err
}

func (r *registry) unreachable(err error) error {
	return fault.Outage("cannot reach the schema registry at %s: %w", r.base, err).
		WithClass("FAILED_SCHEMA_REGISTRY").
		WithHint("Check '%s', and that the registry is running.", urlOption)
}

// schema returns a *format.RecordError only if the registry has answered that id is no Avro schema.
func (r *registry) schema(ctx context.Context, id uint32) (*Schema, error) {
	if known, ok := r.cached(id); ok {
		return known.schema, known.err
	}
	select {
	case r.fetching <- struct{}{}:
		defer func() { <-r.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if known, ok := r.cached(id); ok {
		return known.schema, known.err
	}
	schema, err := r.fetch(ctx, id)
	if err == nil || isBadRecord(err) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if len(r.answers) >= maxSchemas {
			clear(r.answers)
		}
		r.answers[id] = answer{schema, err, time.Now()}
	}
	return schema, err
}

func (r *registry) cached(id uint32) (answer, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	known, ok := r.answers[id]
	return known, ok && (known.err == nil || time.Since(known.at) < unknownFor)
}

func (r *registry) fetch(ctx context.Context, id uint32) (*Schema, error) {
	var got reply
	var err error
	if int32(id) >= 0 { // a registry's ids are Java's ints
		if got, err = r.get(ctx, fmt.Sprint("/schemas/ids/", id), forever); err != nil {
			return nil, err
		}
	}
	switch {
	case got.Schema == "":
		return nil, &format.RecordError{Reason: fmt.Sprintf("the schema registry at %s has no schema with id %d", r.base, id)}
	case got.SchemaType != "" && got.SchemaType != "AVRO":
		return nil, &format.RecordError{
			Reason: fmt.Sprintf("schema id %d is %s, not Avro", id, format.Excerpt([]byte(got.SchemaType), 30)),
		}
	}
	texts, err := r.withReferences(ctx, nil, got, map[string]bool{})
	if err != nil {
		return nil, err
	}
	schema, err := ParseSchema(texts...)
	if err != nil {
		return nil, &format.RecordError{Reason: fmt.Sprintf("schema id %d cannot be read: %v", id, err)}
	}
	return schema, nil
}

// withReferences appends a schema's text to texts, after those of the schemas that it uses.
func (r *registry) withReferences(ctx context.Context, texts []string, of reply, seen map[string]bool) ([]string, error) {
	for _, reference := range of.References {
		path := fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(reference.Subject), reference.Version)
		if seen[path] {
			continue
		}
		if seen[path] = true; len(seen) > maxReferences {
			return nil, &format.RecordError{Reason: fmt.Sprintf("its schema has more than %d references", maxReferences)}
		}
		used, err := r.get(ctx, path, forever)
		if err == nil && used.Schema == "" {
			err = r.refusal(path, used.status)
		}
		if err == nil {
			texts, err = r.withReferences(ctx, texts, used, seen)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(texts, of.Schema), nil
}
