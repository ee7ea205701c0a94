package sql

import "testing"

func TestOneLine(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT 1 -- one\n, 2;\n":         "SELECT 1   , 2;",
		"SELECT '-- é\nb',\n/* c\n */ é;": `SELECT '-- é\nb',   é;`,
	} {
		if got := OneLine(text); got != want {
			t.Errorf("OneLine(%q) = %q, want %q", text, got, want)
		}
	}
}
