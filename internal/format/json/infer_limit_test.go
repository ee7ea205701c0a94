package json

import (
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/format"
)

func TestInferrerNamesTheRecordLimit(t *testing.T) {
	bad := new(Format).NewInferrer(time.UTC).Add(make([]byte, format.MaxRecordSize+1))
	if bad == nil || bad.Reason != format.TooLarge().Reason {
		t.Errorf("got %v, want %v", bad, format.TooLarge())
	}
}
