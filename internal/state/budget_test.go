package state

import (
	"os"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func keyRange(from, n int) *Keys {
	column, keys := vec.New(types.BigInt), &Keys{}
	values := vec.Extend[int64](column, n)
	for i := range values {
		values[i] = int64(from + i)
	}
	keys.Encode([]*vec.Vector{column}, n)
	return keys
}

// filled returns a table of the keys below n, each of which expires at its own value.
func filled(t *testing.T, n int, limit int64) (*Table, *Budget) {
	table := NewTable(Layout{}, 9)
	budget := NewBudget(spaceOf(limit, t.TempDir()), table)
	t.Cleanup(budget.Close)
	for from := 0; from < n; from += 1000 {
		ids, _ := table.Intern(keyRange(from, 1000))
		for i, id := range ids {
			table.SetExpiry(id, int64(from+i))
		}
		if err := budget.SpillToFit(); err != nil || int64(table.Size()) > limit {
			t.Fatalf("%d keys take %d bytes: %v", from, table.Size(), err)
		}
	}
	return table, budget
}

func TestManyKeysFitASmallBudgetInFewNamelessFiles(t *testing.T) {
	const n = 200_000
	table, budget := filled(t, n, 384<<10) // too little for whole filters
	if names, _ := os.ReadDir(budget.Folder); len(table.runs) > 3*mergeWidth || len(names) > 0 && os.PathSeparator == '/' {
		t.Errorf("there are %d runs and %d names", len(table.runs), len(names))
	}
	if _, added := table.Intern(keyRange(n-5000, 6000)); len(added) != 1000 || added[0] != 5000 {
		t.Fatalf("%d keys are new", len(added))
	}
	for _, through := range []int64{0, 999, n / 2, n - 1} {
		err := table.Evict(through, func([]uint32) error {
			if table.Size() > 2*budget.limit {
				t.Fatalf("a visit holds %d bytes", table.Size())
			}
			return nil
		})
		if want := n + 999 - int(through); err != nil || table.Len() != want {
			t.Fatalf("after %d there are %d keys, want %d: %v", through, table.Len(), want, err)
		}
	}
}

func TestIDsOutliveAVisitOfAnotherTable(t *testing.T) {
	var values Cells[int64]
	held, walked := NewTable(Layout{}, 9, &values), NewTable(Layout{}, 9)
	budget := NewBudget(spaceOf(1, t.TempDir()), held, walked)
	defer budget.Close()
	walked.Intern(keyRange(0, 3*vec.ChunkRows))
	ids, _ := held.Intern(keyRange(0, 100))
	values.At[ids[7]] = 42
	if err := walked.VisitAll(func([]uint32) error { return nil }); err != nil || len(walked.runs) == 0 {
		t.Fatalf("the visited table has %d runs: %v", len(walked.runs), err)
	}
	if len(held.runs) > 0 || values.At[ids[7]] != 42 {
		t.Error("a table was spilled while its ids were held")
	}
}

func TestHotEntriesStayInMemory(t *testing.T) {
	table, budget := filled(t, 50_000, 1<<20)
	table.Find(keyRange(0, 100))
	for from := 50_000; from < 150_000; from += 1000 {
		before := table.count
		if table.Find(keyRange(0, 100)); table.count != before {
			t.Fatalf("at key %d, %d hot keys came from the disk", from, table.count-before)
		}
		table.Intern(keyRange(from, 1000))
		if err := budget.SpillToFit(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestADamagedFileIsAnErrorThatStays(t *testing.T) {
	table, budget := filled(t, 50_000, 512<<10)
	for _, r := range table.runs {
		if _, err := r.file.WriteAt([]byte("damage"), 100); err != nil {
			t.Fatal(err)
		}
	}
	find := func() (err error) {
		defer fault.Recover(&err, "finding")
		table.Find(keyRange(0, 50_000))
		return nil
	}
	for _, err := range []error{find(), budget.SpillToFit()} {
		if fault.KindOf(err) != fault.KindOutage || !strings.Contains(err.Error(), "--spill-dir") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestFiltersWorkInRunsThatWereMadeInOrder(t *testing.T) {
	table, _ := filled(t, 150_000, 1<<20)
	if err := table.VisitAll(func([]uint32) error { return nil }); err != nil {
		t.Fatal(err)
	}
	var absent, likely []pair
	for _, hash := range keyRange(-10_000, 10_000).Hashes {
		absent = append(absent, pair{key: hash})
	}
	for _, r := range table.runs {
		likely = r.filter.sift(absent, likely)
	}
	if len(table.runs) == 0 || len(likely) > len(table.runs)*len(absent)/100 {
		t.Errorf("%d absent keys pass the filters of %d runs", len(likely), len(table.runs))
	}
}

func TestDrainShowsEachKeyOnceAndEmptiesTheTable(t *testing.T) {
	for _, limit := range []int64{1 << 30, 384 << 10} {
		table := NewTable(Layout{Transient: true}, 9)
		budget := NewBudget(spaceOf(limit, t.TempDir()), table)
		t.Cleanup(budget.Close)
		for _, n := range []int{50_000, 10, 3000, 50_000} { // few are deleted one by one; many may spill during the visit
			if _, added := table.Intern(keyRange(0, n)); len(added) != n {
				t.Fatalf("%d of %d keys are new", len(added), n)
			}
			seen, shown := map[string]bool{}, 0
			err := table.Drain(func(ids []uint32) error {
				for _, id := range ids {
					seen[string(table.Key(id))] = true
				}
				shown += len(ids)
				return nil
			})
			if err != nil || len(seen) != n || shown != n || table.Len() != 0 {
				t.Fatalf("of %d keys, %d were shown in %d visits and %d are left: %v", n, len(seen), shown, table.Len(), err)
			}
		}
	}
}
