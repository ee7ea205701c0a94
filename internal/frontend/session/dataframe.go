package session

import (
	"context"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// Grouped is the inside of a dataframe.GroupedData.
type Grouped struct {
	frame Frame
	kind  unresolved.GroupingKind
	keys  []unresolved.Expr
}

// Group returns f's rows in groups.
func (f Frame) Group(kind unresolved.GroupingKind, keys []unresolved.Expr) Grouped {
	return Grouped{f, kind, keys}
}

// Parts returns what the groups are made of.
func (g Grouped) Parts() (Frame, unresolved.GroupingKind, []unresolved.Expr) {
	return g.frame, g.kind, g.keys
}

// Query returns the frame of one statement that has rows.
func (s *Session) Query(text string, arguments ...unresolved.Expr) Frame {
	return s.NewFrame(func() (unresolved.Relation, error) {
		statements, err := sql.ParseWith(text, s.Settings().Variables, arguments)
		if err == nil && len(statements) == 1 {
			statements[0], err = s.Resolve(context.Background(), statements[0])
		}
		if err != nil {
			return nil, err
		}
		if len(statements) != 1 || !hasRows(statements[0]) {
			return nil, fault.Script("INVALID_PARAMETER_VALUE", "Session.SQL takes one query").
				WithHint("Use Session.Exec for CREATE, INSERT, SET and DROP, and for several statements.")
		}
		result, err := s.Apply(context.Background(), statements[0])
		return &unresolved.Resolved{Analysed: result.Rows}, err
	})
}

func hasRows(statement unresolved.Statement) bool {
	switch statement.(type) {
	case *unresolved.Query, *unresolved.Show, *unresolved.Describe, *unresolved.Explain:
		return true
	default:
		return false
	}
}
