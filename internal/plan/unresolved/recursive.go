package unresolved

// Recursive is the query of a CTE in WITH RECURSIVE, which may read that CTE.
type Recursive struct {
	At
	Query    Relation
	MaxLevel int64 // of MAX RECURSION LEVEL, or 0
}
