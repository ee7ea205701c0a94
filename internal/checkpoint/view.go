package checkpoint

// View is what it takes to read a table of state as rows, without the query that wrote it.
type View struct {
	Keys  []ViewColumn `json:"keys"`
	Calls []ViewCall   `json:"calls,omitempty"`
	// Session says that the first key is a session window, of which an entry holds several.
	Session bool `json:"session,omitempty"`
	// Changing says that the table is that of an aggregation in changelog mode.
	Changing bool `json:"changing,omitempty"`
	// Function is set for the state of a group function.
	Function *ViewFunction `json:"function,omitempty"`
}

// ViewFunction describes the Go values that a group function keeps.
type ViewFunction struct {
	Variables  bool              `json:"variables,omitempty"` // several for each key, and not one
	FieldNames map[uint32]string `json:"fieldNames,omitempty"`
}

// ViewColumn is a key, or an argument of an aggregate function.
type ViewColumn struct {
	Name     string `json:"name,omitempty"`
	Type     string `json:"type"`               // as SQL writes it
	Constant []byte `json:"constant,omitempty"` // encoded, if the argument is one
}

// ViewCall is the aggregate function that one of a table's columns accumulates.
type ViewCall struct {
	Name     string       `json:"name"`
	Function string       `json:"function"`
	Args     []ViewColumn `json:"args,omitempty"`
	Distinct bool         `json:"distinct,omitempty"`
}
