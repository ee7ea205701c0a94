// Package storagetest is a disk in memory that fails on request and loses what was not synced.
package storagetest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
)

// Failure is what happens at one operation.
type Failure int

// The failures.
const (
	DiskFull   Failure = iota // the operation fails and does nothing; later ones work
	LostAnswer                // the operation takes effect and reports an error; later ones work
	Kill                      // the process dies before the operation; unsynced writes stay in the page cache
	PowerLoss                 // the process dies, and all unsynced writes are lost
	TornWrites                // the process dies, and a random part of the unsynced writes is lost
)

// Failures lists every Failure.
var Failures = []Failure{DiskFull, LostAnswer, Kill, PowerLoss, TornWrites}

func (f Failure) String() string {
	return [...]string{"disk full", "lost answer", "kill", "power loss", "torn writes"}[f]
}

// ErrDead is what every operation of a dead process gives.
var ErrDead = errors.New("the process is dead")

// Machine is a file system that outlives its processes. Paths are absolute.
type Machine struct {
	mutex  sync.Mutex
	root   *node
	locks  map[string]*Process
	random *rand.Rand
}

// node is a file, or a folder if it has entries.
type node struct {
	data, syncedData       []byte
	entries, syncedEntries map[string]*node
	// Where a file was last renamed to.
	folder *node
	name   string
}

// names returns those of a folder's entries, synced or not, in order.
func (n *node) names() []string {
	names := slices.Concat(slices.Collect(maps.Keys(n.entries)), slices.Collect(maps.Keys(n.syncedEntries)))
	slices.Sort(names)
	return slices.Compact(names)
}

// syncEntry makes one name of a folder durable. As on a journaling file system, a rename is all or nothing:
// a file does not lose its old name without gaining the new one.
func (n *node) syncEntry(name string) {
	if old := n.syncedEntries[name]; old != nil && old != n.entries[name] && old.folder != nil && old.folder.entries[old.name] == old {
		old.folder.syncedEntries[old.name] = old
	}
	if n.syncedEntries[name] = n.entries[name]; n.entries[name] == nil {
		delete(n.syncedEntries, name)
	}
}

func newFolder() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

// NewMachine returns a machine with an empty disk.
func NewMachine(seed uint64) *Machine {
	return &Machine{root: newFolder(), locks: map[string]*Process{}, random: rand.New(rand.NewPCG(seed, 0))}
}

// Process is one process's view of a Machine. It is a storage.Disk.
type Process struct {
	machine    *Machine
	operations int
	failAt     int
	failure    Failure
	dead       bool
}

// Start returns a process to which nothing happens.
func (m *Machine) Start() *Process { return &Process{machine: m} }

// StartFailing returns a process that meets failure at its nth operation, counted from 1.
func (m *Machine) StartFailing(n int, failure Failure) *Process {
	return &Process{machine: m, failAt: n, failure: failure}
}

// Failed reports whether the process has come to its failure.
func (p *Process) Failed() bool {
	p.machine.mutex.Lock()
	defer p.machine.mutex.Unlock()
	return p.failAt > 0 && p.operations >= p.failAt
}

// Crash ends the process now by Kill, PowerLoss or TornWrites.
func (p *Process) Crash(failure Failure) {
	p.machine.mutex.Lock()
	defer p.machine.mutex.Unlock()
	p.die(failure)
}

func (p *Process) die(failure Failure) {
	p.dead = true
	maps.DeleteFunc(p.machine.locks, func(_ string, holder *Process) bool { return holder == p })
	if failure == TornWrites {
		p.machine.syncSome(p.machine.root)
	}
	if failure != Kill {
		p.machine.root.loseUnsynced()
	}
}

// syncSome makes a random part of the unsynced writes durable.
func (m *Machine) syncSome(n *node) {
	if synced := len(n.syncedData); len(n.data) > synced {
		n.syncedData = n.data[:min(synced+m.random.IntN(2*(len(n.data)-synced)), len(n.data))]
	}
	for _, name := range n.names() {
		if m.random.IntN(2) == 0 {
			n.syncEntry(name)
		}
		if child := n.entries[name]; child != nil {
			m.syncSome(child)
		}
	}
}

func (n *node) loseUnsynced() {
	n.data, n.entries = slices.Clip(n.syncedData), maps.Clone(n.syncedEntries)
	for _, child := range n.entries {
		child.loseUnsynced()
	}
}

// do runs one operation, unless it is the one that fails.
func (p *Process) do(operation func() error) error {
	p.machine.mutex.Lock()
	defer p.machine.mutex.Unlock()
	if p.dead {
		return ErrDead
	}
	if p.operations++; p.operations != p.failAt {
		return operation()
	}
	switch p.failure {
	case DiskFull:
		return syscall.ENOSPC
	case LostAnswer:
		_ = operation()
		return syscall.EIO
	default:
		p.die(p.failure)
		return ErrDead
	}
}
