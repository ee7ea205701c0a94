package types_test

import (
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"array<struct<`a b`: decimal(5, 2) NOT NULL COMMENT 'x', c map<string,array<int>>>>", "INTERVAL DAY TO SECOND", "struct<>"} {
		if _, err := types.Parse(seed); err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := types.Parse(text)
		if err != nil {
			if fault.KindOf(err) != fault.KindScript {
				t.Fatal(err)
			}
			return
		}
		if again, err := types.Parse(parsed.SQL()); err != nil || !again.Equal(parsed) {
			t.Fatalf("%s is read back as %v, %v", parsed.SQL(), again, err)
		}
	})
}
