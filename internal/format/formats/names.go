package formats

// RecordNames returns the names that Records knows. The result is read-only.
func RecordNames() []string { return recordFormats }
