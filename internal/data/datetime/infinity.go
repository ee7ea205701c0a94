package datetime

// PostgreSQL's infinite times, in microseconds, as Spark's JDBC source reads them: the start of the year 1,
// and the last millisecond of the year 9999.
const (
	MinusInfinity = -62135596800000 * Milli
	Infinity      = 253402300799999 * Milli
)
