// Package each applies a function to each item of a slice.
package each

// Map returns what f makes of each item.
func Map[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// Try is mapped for an f that can fail.
func Try[A, B any](items []A, f func(A) (B, error)) ([]B, error) {
	results := make([]B, len(items))
	for i, item := range items {
		var err error
		if results[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return results, nil
}
