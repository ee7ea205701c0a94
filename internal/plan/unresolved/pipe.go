package unresolved

// Pipe is an operator after |> that has no relation of its own. With no Operator it only ends the query before
// a Filter, a Join, a Sort or the like, which then cannot read the columns that this query dropped.
type Pipe struct {
	At
	Input    Relation
	Operator string           // "", "SELECT", "EXTEND", "SET", "DROP" or "AGGREGATE"
	Items    []Expr           // aliases for SET, and names for DROP
	Keys     []Expr           // of AGGREGATE, with their aliases
	Windows  map[string]*Over // as those of a Project
}
