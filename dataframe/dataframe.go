package dataframe

import "github.com/mbatch-engine/mbatch/internal/session"

// DataFrame is a query. It is immutable and carries its first error, so transforms chain;
// whatever runs it reports that error.
type DataFrame session.Frame
