package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
)

// ErrDamaged is in the chain of the error for a file that fails its checksum.
var ErrDamaged = errors.New("damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C that guards every stored file.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Format is a kind of stored file, at the newest version that this build reads and writes.
type Format struct {
	Name    string
	Version int
}

// Damaged returns the error for a file that is not what was written.
func Damaged(path, why string) error {
	return fault.Outage("%s is %w: %s", path, ErrDamaged, why).
		WithClass("MALFORMED_LOG_FILE").
		WithHint("Restore the file from a copy. Nothing was changed, and committed output stands.")
}

// Header returns the line that a file of this format starts with, less its newline.
func (f Format) Header() string { return fmt.Sprintf("mbatch %s v%d", f.Name, f.Version) }

// CheckHeader checks the first line of the file at path.
func (f Format) CheckHeader(path string, line []byte) error {
	var version int
	if _, err := fmt.Sscanf(string(line), "mbatch "+f.Name+" v%d", &version); err != nil || version < 1 {
		return Damaged(path, "it does not start as a "+f.Name+" file does")
	}
	if version > f.Version {
		return fault.Script("INVALID_LOG_VERSION", "%s has format version %d, and this mbatch reads up to %d", path, version, f.Version).
			WithHint("Run the newer mbatch that wrote it.")
	}
	return nil
}

func checksumLine(data []byte) string { return fmt.Sprintf("crc32c %08x\n", Checksum(data)) }

// Swap is Store.Swap for a value.
func (f Format) Swap(ctx context.Context, store Store, name string, old Version, value any) (Version, error) {
	data, err := f.seal(value)
	if err != nil {
		return Absent, err
	}
	defer crashpoint.Reach("swapped")
	return store.Swap(ctx, name, old, data)
}

// Get reads into value what Swap wrote.
func (f Format) Get(ctx context.Context, store Store, name string, value any) (Version, error) {
	data, version, err := store.Get(ctx, name)
	if err == nil {
		err = f.unseal(store.Path(name), data, value)
	}
	if err != nil {
		return Absent, err
	}
	return version, nil
}

// seal returns three lines: the header, JSON, and a checksum of both.
func (f Format) seal(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	data := fmt.Appendf(nil, "%s\n%s\n", f.Header(), body)
	return append(data, checksumLine(data)...), err
}

func (f Format) unseal(path string, data []byte, value any) error {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if err := f.CheckHeader(path, header); err != nil {
		return err
	}
	body, checksum, _ := bytes.Cut(rest, []byte("\n"))
	if string(checksum) != checksumLine(data[:len(data)-len(checksum)]) {
		return Damaged(path, "its checksum does not match")
	}
	if err := json.Unmarshal(body, value); err != nil {
		return Damaged(path, err.Error())
	}
	return nil
}
