package cli

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func decodeJSON(t testing.TB, text []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
}

func decodeLines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		decodeJSON(t, []byte(line), &value)
		values = append(values, value)
	}
	return values
}

var (
	tolerances   = map[string]float64{"double": 1e-9, "float": 1e-6}
	zeroFraction = regexp.MustCompile(`(\.\d*[1-9])0*|\.0+`)
)

// sameValue compares two values of a type in Spark's JSON notation, by the rules of conformance/run.py.
func sameValue(kind, got, want any) bool {
	if got == nil || want == nil {
		return got == want
	}
	if nested, ok := kind.(map[string]any); ok {
		return sameNested(nested, got, want)
	}
	gotNumber, ok1 := got.(json.Number)
	wantNumber, ok2 := want.(json.Number)
	if tolerance := tolerances[kind.(string)]; ok1 && ok2 && tolerance > 0 {
		a, _ := gotNumber.Float64()
		b, _ := wantNumber.Float64()
		return math.Abs(a-b) <= max(tolerance*max(math.Abs(a), math.Abs(b)), 1e-300)
	} else if ok1 && ok2 {
		a, _ := new(big.Rat).SetString(string(gotNumber))
		b, _ := new(big.Rat).SetString(string(wantNumber))
		return a.Cmp(b) == 0
	}
	if text, ok := got.(string); ok && strings.HasPrefix(kind.(string), "timestamp") {
		return zeroFraction.ReplaceAllString(text, "$1") == zeroFraction.ReplaceAllString(want.(string), "$1")
	}
	return got == want
}

func sameNested(kind map[string]any, got, want any) bool {
	if kind["type"] == "array" {
		elements, ok := got.([]any)
		return ok && slices.EqualFunc(elements, want.([]any), func(a, b any) bool { return sameValue(kind["elementType"], a, b) })
	}
	entries, ok := got.(map[string]any)
	if !ok || len(entries) != len(want.(map[string]any)) {
		return false
	}
	fieldTypes := map[string]any{}
	fields, _ := kind["fields"].([]any)
	for _, field := range fields {
		fieldTypes[field.(map[string]any)["name"].(string)] = field.(map[string]any)["type"]
	}
	for key, wanted := range want.(map[string]any) {
		valueType := kind["valueType"]
		if valueType == nil {
			valueType = fieldTypes[key]
		}
		if value, ok := entries[key]; !ok || !sameValue(valueType, value, wanted) {
			return false
		}
	}
	return true
}

// removeRow takes one row equal to row out of rows.
func removeRow(schema any, rows *[]any, row any) bool {
	i := slices.IndexFunc(*rows, func(candidate any) bool { return sameValue(schema, candidate, row) })
	if i >= 0 {
		*rows = slices.Delete(*rows, i, i+1)
	}
	return i >= 0
}
