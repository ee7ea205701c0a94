package dataframe

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/function/udf"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// RegisterFunction gives a Go function a name for SQL and for Call. It is Spark's udf.register. The function returns
// a value, or a value and an error, and may be variadic:
//
//	s.RegisterFunction("initials", func(first, last string) string { return first[:1] + last[:1] })
//
// A NULL argument makes the result NULL with no call, unless its parameter is a pointer, slice or map: that gets nil.
//
// Each call in a query runs once for each row that reaches it, and again if the batch is replayed after a crash.
// Several goroutines call the function at once. An error or a panic stops the query, with the function's name.
// All that also holds for the other kinds of function.
func (s *Session) RegisterFunction(name string, function any) error {
	bind, err := udf.Scalar(name, function)
	if err == nil {
		s.inside().AddFunction(name, s.binding(bind))
	}
	return err
}

// RegisterArrowFunction is RegisterFunction for a function that takes a few thousand rows at a time, as a pandas_udf
// does. Its params are a list such as "x DOUBLE, y DOUBLE", and its result is a type such as "DOUBLE".
//
// The record is valid until the function returns. The array has a value for each row, and is released for you.
func (s *Session) RegisterArrowFunction(name, params, result string, function func(arrow.Record) (arrow.Array, error)) error {
	schema, err := sql.ParseSchema(params)
	if err != nil {
		return err
	}
	resultType, err := types.Parse(result)
	if err == nil {
		s.inside().AddFunction(name, s.binding(udf.Arrow(name, schema.Fields(), resultType, function)))
	}
	return err
}

// RegisterTableFunction is RegisterFunction for a function that returns a slice of rows: of structs, whose fields
// are its columns, or of any other type for one column. It stands in FROM, in LATERAL TABLE and LATERAL VIEW,
// or as a whole column of a Select.
func (s *Session) RegisterTableFunction(name string, function any) error {
	bind, err := udf.Table(name, function)
	if err == nil {
		s.inside().AddTableFunction(name, s.binding(bind))
	}
	return err
}

func (s *Session) binding(bind udf.Binder) unresolved.Function {
	return func(args []*expr.Expr) (*expr.Expr, error) {
		return bind(expr.Env{Zone: s.inside().Settings().Zone}, args)
	}
}

// Map replaces each row by the one that a Go function makes of it. Only the columns that In has fields for are read.
// As in Spark, the new rows have no event time, so call WithWatermark after it.
func Map[In, Out any](df DataFrame, function func(In) (Out, error)) DataFrame {
	return flatMap(df, gotype.NameOf(function), func(row In, scratch []Out) ([]Out, error) {
		made, err := function(row)
		return append(scratch, made), err
	})
}

// FlatMap is Map for a function that makes any number of rows.
func FlatMap[In, Out any](df DataFrame, function func(In) ([]Out, error)) DataFrame {
	return flatMap(df, gotype.NameOf(function), func(row In, _ []Out) ([]Out, error) { return function(row) })
}

func flatMap[In, Out any](df DataFrame, name string, function func(row In, scratch []Out) ([]Out, error)) DataFrame {
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		bind := func(columns []*expr.Expr) (*expr.Expr, error) { return udf.Rows(name, columns, function) }
		return &unresolved.FlatMap{Input: input, Function: bind}, nil
	})
}
