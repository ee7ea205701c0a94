// Package groupstate runs your own Go code over the rows and the state of each key of a stream.
//
//	Spark                                 here
//	mapGroupsWithState                    Map
//	flatMapGroupsWithState                FlatMap
//	updateStateByKey                      UpdateByKey
//	transformWithState, Flink's process   Process, with ValueState, ListState, MapState, ReducingState and FoldingState
//
// Each returns a Function, which can be applied to a grouped DataFrame, registered for SQL, or run in a Tester.
// Go infers their type parameters from the function that you pass.
//
// # Keys and rows
//
// K is the key: a struct with a field for each key of GroupBy or, for a single key, that key's type. In and Out are
// rows, whose fields meet columns by name as package dataframe describes. An In that is no struct takes the one column
// that is not a key. Either may be arrow.Record: the function then gets the key's rows as one record, or none if
// there are no rows, and returns any number of records with the columns of Options.OutputSchema.
//
// A function is called once for each key that has rows in a batch, with those of each partition in their order.
// The rows, and the State or Group, are valid until it returns. Several goroutines call it at once, for different
// keys, and a batch may be run again after a crash: so keep in the state all that has to last. An error or a panic
// stops the query, names the key, and commits nothing of that batch.
//
// # State
//
// State is any Go type made of numbers, bools, strings, times, pointers, slices, arrays, maps and structs, unexported
// fields too. It is checkpointed with the query. Fields are stored by name, in any letter case, so a later version
// of the program may add, remove and reorder them, and widen numbers. A new field starts at zero. The tag
// `mbatch:"old"` keeps the state of a field that was renamed, and `mbatch:"-"` leaves a field out. Times come back
// in UTC. A struct with no exported field that has methods to marshal it, such as big.Int, is stored by those.
package groupstate
