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
	if failure != Kill {
		p.machine.lose(p.machine.root, failure == TornWrites)
	}
}

func (m *Machine) lose(n *node, partly bool) {
	if n.entries == nil {
		if !partly {
			n.data = n.syncedData
		} else if synced := min(len(n.syncedData), len(n.data)); m.random.IntN(2) == 0 {
			n.data = n.data[:synced+m.random.IntN(len(n.data)-synced+1)]
		}
		n.data = slices.Clip(n.data)
		n.syncedData = n.data
		return
	}
	names := slices.Concat(slices.Collect(maps.Keys(n.entries)), slices.Collect(maps.Keys(n.syncedEntries)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !partly || m.random.IntN(2) == 0 {
			n.entries[name] = n.syncedEntries[name]
		}
		if n.entries[name] == nil {
			delete(n.entries, name)
		} else {
			m.lose(n.entries[name], partly)
		}
	}
	n.syncedEntries = maps.Clone(n.entries)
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
