package deltalog

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Protocol says what a program must know to read or write a table.
type Protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion" mbatch:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" mbatch:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero" mbatch:"readerFeatures"`
	WriterFeatures   []string `json:"writerFeatures,omitzero" mbatch:"writerFeatures"`
}

// From these versions on, a protocol lists its features.
const (
	listingReader = 3
	listingWriter = 7
)

// The features that a table may list. Those that mbatch lacks do no harm until the table uses them.
var (
	readerFeatures = []string{"timestampNtz", "vacuumProtocolCheck", "columnMapping", "deletionVectors", "variantType"}
	writerFeatures = slices.Concat(readerFeatures, slices.Concat(impliedByWriter[:]...))
)

// impliedByWriter has the features that each writer version adds.
var impliedByWriter = [listingWriter][]string{
	2: {"appendOnly", "invariants"}, 3: {"checkConstraints"}, 4: {"changeDataFeed", "generatedColumns"},
	5: {"columnMapping"}, 6: {"identityColumns"},
}

// columnFeatures are the features that a column uses, by the start of a key in its metadata.
var columnFeatures = map[string]string{
	"delta.invariants": "invariants", "delta.generationExpression": "generatedColumns", "delta.identity.": "identityColumns",
}

// BaseProtocol is that of a new table.
var BaseProtocol = &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}

// WithTimestampNTZ returns a protocol with that feature, which is p if p has it.
func (p *Protocol) WithTimestampNTZ() *Protocol {
	const feature = "timestampNtz"
	if slices.Contains(p.ReaderFeatures, feature) {
		return p
	}
	readers, writers := p.ReaderFeatures, p.WriterFeatures
	if p.MinWriterVersion < listingWriter {
		writers = slices.Concat(impliedByWriter[:max(p.MinWriterVersion, 0)+1]...)
	}
	if p.MinReaderVersion < listingReader && slices.Contains(writers, "columnMapping") {
		readers = []string{"columnMapping"}
	}
	return &Protocol{listingReader, listingWriter, append(slices.Clip(readers), feature), append(slices.Clip(writers), feature)}
}

func lacking(table, verb string, features ...string) error {
	slices.Sort(features)
	return fault.Script("DELTA_UNSUPPORTED_FEATURES_FOR_"+strings.ToUpper(verb), "mbatch cannot %s the Delta table %s, which uses %s",
		verb, table, strings.Join(slices.Compact(features), ", ")).
		WithHint("Use a table without that, or drop it with the program that turned it on.")
}

// CheckReadable refuses a table with features that would make its rows come out wrong.
func (s *Snapshot) CheckReadable() error {
	if !s.Exists() {
		return fault.Script("DELTA_MISSING_DELTA_TABLE", "%s is not a Delta table: it has no entries in %s", s.Table, Folder).
			WithHint("Paths are relative to the working directory.")
	}
	if lacks := append(s.lackedByReader(), s.lackedForFiles()...); len(lacks) > 0 {
		return lacking(s.Table, "read", lacks...)
	}
	return nil
}

func (s *Snapshot) lackedByReader() (lacks []string) {
	if version := s.Protocol.MinReaderVersion; version > listingReader {
		lacks = append(lacks, fmt.Sprint("reader version ", version))
	}
	if mode := s.Metadata.Configuration["delta.columnMapping.mode"]; mode != "" && !strings.EqualFold(mode, "none") {
		lacks = append(lacks, "columnMapping")
	}
	if format := s.Metadata.Format.Provider; format != "parquet" {
		lacks = append(lacks, "files in the format "+format)
	}
	return append(lacks, without(s.Protocol.ReaderFeatures, readerFeatures)...)
}

func (s *Snapshot) lackedForFiles() []string {
	for name, file := range s.Files {
		if file.DeletionVector != nil {
			return []string{"deletionVectors"}
		}
		if !IsInside(name) {
			return []string{"files outside its folder, as a shallow clone does"}
		}
	}
	return nil
}

// IsInside reports whether a Name is that of a file below the table's root.
func IsInside(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return filepath.IsLocal(name) && (strings.Contains(first, "=") || !strings.HasSuffix(first, ":"))
}

// CheckWritable refuses a table with rules that mbatch would not keep.
func (s *Snapshot) CheckWritable() error {
	if !s.Exists() {
		return s.CheckReadable()
	}
	lacks := slices.Concat(s.lackedByReader(), s.lackedForFiles(), without(s.Protocol.WriterFeatures, writerFeatures))
	if version := s.Protocol.MinWriterVersion; version > listingWriter {
		lacks = append(lacks, fmt.Sprint("writer version ", version))
	}
	for key, value := range s.Metadata.Configuration {
		switch {
		case strings.HasPrefix(key, "delta.constraints."):
			lacks = append(lacks, "checkConstraints")
		case key == "delta.checkpoint.writeStatsAsStruct" && strings.EqualFold(value, "true"),
			key == "delta.checkpoint.writeStatsAsJson" && strings.EqualFold(value, "false"):
			lacks = append(lacks, key+" = "+value)
		}
	}
	schema, err := s.Schema()
	if err == nil {
		lacks = append(lacks, schema.features()...)
	}
	if len(lacks) > 0 {
		return lacking(s.Table, "write", lacks...)
	}
	return err
}

func (t *Type) features() (used []string) {
	for _, field := range t.Fields {
		for key := range field.Metadata {
			for prefix, feature := range columnFeatures {
				if strings.HasPrefix(key, prefix) {
					used = append(used, feature)
				}
			}
		}
	}
	for _, part := range t.Parts() {
		used = append(used, part.Type.features()...)
	}
	return used
}

func without(all, known []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(known, name) })
}
