package secret

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	Add("PASSWORD", `p@ss "word"`)
	Add("FOLDER", "/data/tenant7/")
	Add("ENV", "env:")
	Add("SHORT", "eu")
	for text, want := range map[string]string{
		`no secret in eu`:                `no secret in eu`,
		`bad value P@SS "WORD"`:          `bad value ${env:PASSWORD}`,
		`bad value "p@ss \"word\""`:      `bad value "${env:PASSWORD}"`,
		`GET /?key=p%40ss+%22word%22`:    `GET /?key=${env:PASSWORD}`,
		`cannot read /data/tenant7/a.gz`: `cannot read ${env:FOLDER}a.gz`,
		`file[/data/tenant7]`:            `file[${env:FOLDER}]`,
	} {
		if got := Mask(Mask(text)); got != want {
			t.Errorf("%s is masked as %s, want %s", text, got, want)
		}
	}
}

func TestLogsAndErrors(t *testing.T) {
	Add("TOKEN", "hunter22")
	err := MaskError(fmt.Errorf("hunter22: %w", fs.ErrNotExist))
	if !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "hunter22") {
		t.Errorf("the masked error is %v", err)
	}
	var out bytes.Buffer
	MaskLog(slog.New(slog.NewTextHandler(&out, nil))).With("with", "hunter22").Warn("hunter22", "error", errors.New("hunter22"), "n", 5)
	if got := out.String(); strings.Count(got, "${env:TOKEN}") != 3 || !strings.Contains(got, "n=5") {
		t.Errorf("the log has %s", got)
	}
}

func TestSeal(t *testing.T) {
	Add("TOKEN", "hunter22")
	sealed := Seal("salt", "in/hunter22")
	if !HasDigest(sealed) || sealed == Seal("pepper", "in/hunter22") || Seal("salt", "in") != "in" {
		t.Errorf("the sealed text is %s", sealed)
	}
	if !Matches("salt", sealed, "in/hunter22") || Matches("salt", sealed, "in/hunter23") {
		t.Error("a sealed text has to match its own text alone")
	}
}
