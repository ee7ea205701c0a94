// Package function is the list of the families of SQL functions. A package that binds calls imports it.
package function

// Each file of a family registers its declarations as it is loaded.
import (
	_ "github.com/mbatch-engine/mbatch/internal/function/collection" // arrays and maps, with or without lambdas
	_ "github.com/mbatch-engine/mbatch/internal/function/document"   // JSON, CSV, XML and Avro
	_ "github.com/mbatch-engine/mbatch/internal/function/hash"       // hashes and digests
	_ "github.com/mbatch-engine/mbatch/internal/function/math"       // numbers
	_ "github.com/mbatch-engine/mbatch/internal/function/misc"       // chance, errors and the session
	_ "github.com/mbatch-engine/mbatch/internal/function/sketch"     // HyperLogLog, theta and KLL sketches
	_ "github.com/mbatch-engine/mbatch/internal/function/text"       // text, bytes and patterns
	_ "github.com/mbatch-engine/mbatch/internal/function/time"       // dates, times and intervals
	_ "github.com/mbatch-engine/mbatch/internal/function/variant"    // VARIANT values
)
