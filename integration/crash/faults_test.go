//go:build integration && linux

package crash

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// fault starts mbatch, does it some harm, and ends with no process running.
type fault struct {
	name   string
	weight int // how often it comes in the long run
	strike func(*round)
}

var faults = []fault{
	{"kill at a random time", 50, (*round).killAtRandom},
	{"kill at a step of the commit", 120, (*round).killAtStep},
	{"kill at a step of recovery", 30, (*round).killInRecovery},
	{"lost answer", 24, (*round).loseAnswer},
	{"late commit", 24, (*round).delayCommit},
	{"pause and takeover", 16, (*round).pauseAndTakeOver},
	{"full disk", 12, (*round).fillDisk},
	{"deleted checkpoint", 8, func(r *round) { r.replaceCheckpoint(r.freshPlace()) }},
	{"rolled-back checkpoint", 10, (*round).rollBack},
	{"sink gained or lost", 20, (*round).changeSinks},
	{"rewind", 12, (*round).rewind},
	{"overwrite", 16, func(r *round) { r.maintain(r.overwrite) }},
	{"compaction", 16, func(r *round) { r.maintain(r.compact) }},
	{"restart of PostgreSQL", 3, func(r *round) { r.restart("postgres") }},
	{"restart of S3", 3, func(r *round) { r.restart("s3") }},
	{"restart of Kafka", 1, func(r *round) { r.restart("kafka") }},
}

const reached = "crash point reached"

// step is a crash point, and how often an epoch or a start passes it.
type step struct {
	name   string
	visits int
}

func (r *round) commitStep() step {
	n := len(r.script)
	return pick(r.random, step{"planned", 1}, step{"staged", 1}, step{"prepared", 1}, step{"committed", n}, step{"committed", n},
		step{"committed", n}, step{"swapped", 2 * n}, step{"published", n}, step{"done", 1})
}

func (r *round) at(action string, s step) string {
	return fmt.Sprint(action, " ", s.name, " ", 1+r.random.IntN(2*s.visits))
}

func (r *round) killAtRandom() {
	p := r.start("")
	if r.random.IntN(3) > 0 {
		p.crashSoon()
		return
	}
	time.Sleep(time.Duration(r.random.Int64N(int64(r.startUp))))
	p.crash()
}

func (r *round) killAtStep() { r.killAt(r.commitStep()) }

func (r *round) killAt(s step) {
	flags := []string{}
	if s.name == "planned" { // which continuous mode is not
		flags = []string{"--trigger", "0"}
	}
	p := r.start(r.at("kill", s), flags...)
	p.expectExit(killed, reached)
	r.events["kill once "+s.name]++
	p.crash()
}

func (r *round) killInRecovery() {
	s := pick(r.random, step{"fenced", len(r.script)}, step{"restaged", 1}, step{"discarded", 1})
	if s.name == "restaged" {
		r.killAt(step{"committed", 1})
	}
	p := r.start(fmt.Sprint("kill ", s.name, " ", 1+r.random.IntN(s.visits)))
	if !p.reaches("the end of its recovery", p.hasRecovered) {
		p.expectExit(killed, reached)
		r.events["kill once "+s.name]++
	}
	p.crash()
}

// springTrap takes a commit to one of the script's servers off the wire.
func (r *round) springTrap(p *run, late bool) *trap {
	server := pick(r.random, slices.DeleteFunc(slices.Clone(r.script), func(s *sink) bool { return s.server == "disk" })...).server
	p.awaitRecovery()
	t := r.proxies[server].setTrap(r.random.IntN(4), late)
	p.await("a commit to "+server, func() bool { return isClosed(t.sprung) })
	fmt.Fprintln(p, "a commit to", server, "is cut off; late:", late)
	return t
}

// loseAnswer leaves it to the process to find out whether it has committed.
func (r *round) loseAnswer() {
	var p *run
	if r.random.IntN(3) == 0 {
		// The first visits may be those of recovery, in which an outage ends the process.
		p = r.start(fmt.Sprint("lose committed ", len(r.sinks)+1+r.random.IntN(len(r.script))))
		p.await("the crash point", func() bool { return p.said(reached) })
	} else {
		p = r.start("")
		r.springTrap(p, false)
	}
	p.awaitCommits(2)
	p.crashSoon()
}

// delayCommit has a commit reach the server while the same process, or the next, recovers from its loss.
func (r *round) delayCommit() {
	p := r.start("")
	t := r.springTrap(p, true)
	if r.random.IntN(3) > 0 {
		p.crash()
		p = r.start("")
	}
	time.Sleep(time.Duration(r.random.Int64N(int64(2 * r.startUp))))
	close(t.deliver)
	p.awaitCommits(2)
	p.crashSoon()
}

// pauseAndTakeOver wakes a process after another has taken over. On S3 that takes its lease. On a disk, where
// the lock outlasts a pause, it gets a snapshot of the checkpoint.
func (r *round) pauseAndTakeOver() {
	s := pick(r.random, step{}, step{"staged", 1}, step{"prepared", 1}, step{"committed", len(r.script)})
	sleeper := r.start(fmt.Sprint("pause ", s.name, " ", s.visits+1+r.random.IntN(s.visits+1))).awaitRecovery()
	if s.name != "" {
		sleeper.await("the crash point", func() bool { return sleeper.said(reached) })
	} else {
		time.Sleep(time.Duration(r.random.Int64N(int64(r.startUp))))
	}
	for sleeper.pause(); r.isSwappingOnDisk(); sleeper.pause() {
		sleeper.signal(syscall.SIGCONT)
		time.Sleep(time.Millisecond)
	}
	if r.checkpoint.s3 == nil {
		r.checkpoint = r.copyCheckpoint()
	}
	successor := r.start("").awaitRecovery()
	successor.awaitCommits(r.random.IntN(3))
	sleeper.signal(syscall.SIGCONT)
	sleeper.expectExit(4, "has taken over", "is lost")
	sleeper.count()
	successor.awaitCommits(2)
	successor.crashSoon()
}

// isSwappingOnDisk reports whether a process is amid the replacement of a sink's file, where nobody can take over from it.
func (r *round) isSwappingOnDisk() bool {
	return slices.ContainsFunc(r.disk.files(), func(name string) bool {
		if !strings.HasSuffix(name, ".swap.lock") || strings.HasPrefix(name, "checkpoint") {
			return false
		}
		file := must(os.Open(r.disk.in(name).root))
		defer file.Close()
		return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
	})
}

// fillDisk has one write stop half way, and all later ones too.
func (r *round) fillDisk() {
	p := r.start(r.at("fill", step{"writing", 20}))
	p.expectExit(4, "Free some space")
	p.count()
	r.verify(false)
}

func (r *round) freshPlace() folder {
	r.copies++
	return r.checkpoint.in(fmt.Sprint("../checkpoint", r.copies))
}

func (r *round) copyCheckpoint() folder {
	place := r.freshPlace()
	r.checkpoint.copyTo(place)
	return place
}

func (r *round) rollBack() {
	older := r.copyCheckpoint()
	for range 1 + r.random.IntN(2) {
		r.killAtStep()
	}
	r.replaceCheckpoint(older)
}

// replaceCheckpoint has mbatch go on exactly or refuse to. After a refusal it gets its checkpoint back.
func (r *round) replaceCheckpoint(other folder) {
	own := r.checkpoint
	r.checkpoint = other
	if p, wentOn := r.startOrRefuse("does not know of"); !wentOn {
		r.checkpoint = own
	} else if p.said("going on from the sink's marker") {
		r.events["a start from the sinks' markers"]++
	}
}

// changeSinks takes a sink out of the script, or puts one back, whether or not an epoch is in doubt.
func (r *round) changeSinks() {
	before := slices.Clone(r.script)
	if at := slices.IndexFunc(r.sinks, func(s *sink) bool { return !slices.Contains(r.script, s) }); at >= 0 {
		r.script = slices.Insert(r.script, r.random.IntN(len(r.script)+1), r.sinks[at])
		r.bringBack(r.sinks[at])
		return
	}
	leaving := pick(r.random, slices.DeleteFunc(slices.Clone(r.script), func(s *sink) bool { return !s.stateless })...)
	r.script = slices.DeleteFunc(r.script, func(s *sink) bool { return s == leaving })
	if _, wentOn := r.startOrRefuse("which the query no longer writes to"); !wentOn {
		r.script = before
	}
}

// bringBack starts with a sink that was left out. If that has missed input, it takes consent.
func (r *round) bringBack(s *sink) {
	p := r.start("")
	if !p.reaches("the end of its recovery", p.hasRecovered) {
		p.expectExit(2, "--reset-state "+s.name)
		r.events["a refusal to start"]++
		p = r.start("", "--reset-state", s.name).awaitRecovery()
	}
	p.awaitCommits(1) // which records the edit
	p.crashSoon()
}

func (r *round) startOrRefuse(reason string) (p *run, wentOn bool) {
	p = r.start("")
	if wentOn = p.reaches("the end of its recovery", p.hasRecovered); wentOn {
		p.crashSoon()
	} else {
		p.expectExit(2, reason)
		r.events["a refusal to start"]++
		r.verify(false)
	}
	return p, wentOn
}

// restart kills a server under a running query, which has to wait for it.
func (r *round) restart(server string) {
	p := r.start("").awaitRecovery()
	time.Sleep(time.Duration(r.random.Int64N(int64(r.startUp))))
	fmt.Fprintln(p, server, "restarts")
	script(server, "crash")
	r.sql.Reset()
	p.awaitCommits(2)
	p.crashSoon()
}
