// Package http is the table that is asked by key over HTTP.
package http

import (
	"bytes"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/lookup"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/options"
)

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

type source struct {
	template, description string
	authorization         string
	keys                  []string
	format                *json.Format
	options               connector.LookupOptions
	err                   error
}

// New returns the table that set describes.
func New(set *options.Set) connector.LookupSource {
	s := &source{
		template: set.String("url"), authorization: set.String("authorization"),
		format: json.ReadFormat(set, false), options: lookup.ReadOptions(set),
	}
	set.Choice("format")
	for _, match := range placeholder.FindAllStringSubmatch(s.template, -1) {
		if !slices.Contains(s.keys, match[1]) {
			s.keys = append(s.keys, match[1])
		}
	}
	// The host has to be whole before the first placeholder, so that no value can choose where a request goes.
	fixed, _, _ := strings.Cut(s.template, "{")
	switch parsed, err := url.Parse(fixed); {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "":
		set.Fail("url", "it is not an http or https URL with a fixed host")
	case len(s.keys) == 0 || parsed.Path == "" && !strings.Contains(fixed, "?"):
		set.Fail("url", "it needs a {column} in its path or query, as in http://host/users/{id}")
	default:
		s.description = "http[" + parsed.Host + "]" // the rest may hold a token
	}
	s.err = set.Err()
	return s
}

func (s *source) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{Description: s.description, Kind: "http", Static: true}, s.err
}

func (s *source) Open(context.Context, connector.ReadSpec) (connector.Reader, error) {
	return nil, lookup.OnlyLookups(s.description)
}

func (s *source) DescribeLookup() ([]string, connector.LookupOptions) { return s.keys, s.options }

type table struct {
	*source
	client     *http.Client
	projection format.Projection
	keyPlaces  []int
	zone       *time.Location
}

func (s *source) OpenLookup(_ context.Context, spec connector.LookupSpec) (connector.Lookup, error) {
	fields, err := types.FromArrow(spec.Schema.Fields())
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = s.options.Concurrency, s.options.Concurrency
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &table{s, client, format.Projection{Fields: fields, Columns: format.All(fields), Zone: spec.Zone}, spec.Keys, spec.Zone}, err
}

func (t *table) Close() error {
	t.client.CloseIdleConnections()
	return nil
}

// address returns the URL of a key, or false if a value would leave its path segment and so can name no row.
func (t *table) address(keys *vec.Batch, row int) (string, bool) {
	var address strings.Builder
	at, query := 0, strings.IndexByte(t.template+"?", '?')
	for _, match := range placeholder.FindAllStringSubmatchIndex(t.template, -1) {
		value := string(text.Append(nil, keys.Columns[slices.Index(t.keys, t.template[match[2]:match[3]])], row, t.zone))
		if match[0] < query && strings.Trim(value, ".") == "" && len(value) <= 2 {
			return "", false
		}
		address.WriteString(t.template[at:match[0]] + strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
		at = match[1]
	}
	return address.String() + t.template[at:], true
}

// get returns the body of an answer, or nothing for a miss.
func (t *table) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if request.Header.Set("Accept", "application/json"); t.authorization != "" {
		request.Header.Set("Authorization", t.authorization)
	}
	response, err := t.client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, format.MaxRecordSize+1))
	switch {
	case response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusNoContent:
		return nil, nil
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the status %s", response.Status)
	case len(body) > format.MaxRecordSize:
		return nil, lookup.BadAnswer(t.description, format.TooLarge())
	case err == nil && len(body) == 0:
		return nil, errors.New("an answer with no body")
	default:
		return bytes.TrimSpace(body), err
	}
}

func (t *table) Find(ctx context.Context, asked arrow.Record) (arrow.Array, error) {
	keys := vec.FromRecord(asked, gotype.Pick(t.projection.Types(), t.keyPlaces))
	lists := vec.New(types.Array(types.Struct(t.projection.Fields...)))
	for row := range keys.Len {
		if address, ok := t.address(keys, row); ok {
			body, err := t.get(ctx, address)
			if err == nil {
				err = t.appendRows(lists.Children[0], body, keys, row)
			}
			if err != nil {
				return nil, err
			}
		}
		lists.EndNested()
	}
	return lists.Array(), nil
}

// appendRows reads an object, an array of them, or null. A key column that an object lacks gets the key.
func (t *table) appendRows(out *vec.Vector, body []byte, keys *vec.Batch, key int) error {
	objects := []stdjson.RawMessage{body}
	if len(body) == 0 || string(body) == "null" {
		return nil
	}
	if body[0] == '[' && stdjson.Unmarshal(body, &objects) != nil {
		objects = []stdjson.RawMessage{body} // the decoder says what is wrong with it
	}
	decoder, err := t.format.NewDecoder(t.projection)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := decoder.Decode(object, out.Children); err != nil {
			return lookup.BadAnswer(t.description, err)
		}
		for i, place := range t.keyPlaces {
			if column := out.Children[place]; column.IsNull(out.Len) {
				column.Truncate(out.Len)
				column.AppendRow(keys.Columns[i], key)
			}
		}
		out.EndNested()
	}
	return nil
}
