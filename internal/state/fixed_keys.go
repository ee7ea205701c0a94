package state

const keysInPage = 1 << 14

// fixedKeys holds keys of one width by id. They are in pages, so that growth copies next to nothing:
// filling fresh memory with a copy took a quarter of the time of a deduplication.
type fixedKeys struct {
	pages [][]byte // all but the last are full
	size  int      // in bytes
}

func (k *fixedKeys) at(id uint32, width int) []byte {
	return k.pages[id/keysInPage][int(id%keysInPage)*width:][:width]
}

// grow makes room for the ids below n.
func (k *fixedKeys) grow(n, width int) {
	for page := max(len(k.pages)-1, 0); page*keysInPage < n; page++ {
		if page == len(k.pages) {
			k.pages = append(k.pages, nil)
		}
		k.pages[page] = grown(k.pages[page], min(keysInPage, n-page*keysInPage)*width)
	}
	k.size = n * width
}
