package sink

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mbatch-engine/mbatch/connector"
)

func TestPreparedRecordsOfADeadProcessAreNeverSeen(t *testing.T) {
	r := newHarness(t, 1, nil)
	first := r.takeOver(-1)
	check(r.begin(first, 0).stage("a", "0").commit())
	prepared, running := r.begin(first, 1).stage("a", "lost"), r.begin(first, 2).stage("a", "lost too")

	second := r.takeOver(0)
	r.fails(prepared.commit(), connector.ErrFenced)
	r.fails(errors.Join(running.write(false, "a", "late"), running.commit()), connector.ErrFenced)
	open := r.begin(second, 1).stage("a", "1")
	_, err := first.Fence(t.Context())
	r.fails(err, connector.ErrFenced)
	check(open.commit()) // the repeated Fence has not touched the owner's transaction
	r.holds("a=0", "a=1")
	r.takeOver(1)
}

func TestAnIdleProcessIsFencedToo(t *testing.T) {
	r := newHarness(t, 1, nil)
	first := r.takeOver(-1)
	r.takeOver(-1)
	r.fails(r.begin(first, 0).commit(), connector.ErrFenced)
	r.takeOver(-1)
}

func TestATransactionThatTimedOutIsAnOutage(t *testing.T) {
	r := newHarness(t, 1, nil)
	r.set(transactionTimeoutOption, "2000")
	o := r.takeOver(-1)
	late := r.begin(o, 0).stage("a", "lost")
	r.holds() // waits for the broker to abort it
	err := late.commit()
	if r.fails(err, connector.ErrUnavailable); !strings.Contains(err.Error(), transactionTimeoutOption) {
		t.Error(err)
	}
	r.fence(o, -1)
	check(r.begin(o, 0).stage("a", "0").commit())
	r.holds("a=0")
}

// A process that was taken over between its check and its renewal of the ids costs the owner a retry, and no more.
func TestTheOwnerOutlivesAStrayRenewal(t *testing.T) {
	r := newHarness(t, 1, nil)
	first, second := r.takeOver(-1).(*transactionalOutput), r.takeOver(-1)
	open := r.begin(second, 0).stage("a", "lost")
	first.closeLanes()
	_, err := first.renew(t.Context())
	r.fails(err, connector.ErrFenced)
	r.fails(open.commit(), connector.ErrUnavailable)
	r.fence(second, -1)
	check(r.begin(second, 0).stage("a", "0").commit())
	r.holds("a=0")
}

func TestAbortFreesConsumersAndTheOutputGoesOn(t *testing.T) {
	r := newHarness(t, 1, nil)
	o := r.takeOver(-1)
	for range 3 {
		r.begin(o, 0).stage("a", "lost").Abort()
	}
	r.holds()
	check(r.begin(o, 0).stage("a", "0").commit())
	r.begin(o, 1).stage("a", "lost")
	check(o.Close())
	r.holds("a=0")
}

func TestAnOutageIsReportedAndRiddenOut(t *testing.T) {
	for name, key := range map[string]kmsg.Key{"produce": kmsg.Produce, "commit": kmsg.EndTxn} {
		for _, delivery := range []string{"exactly-once", "at-least-once"} {
			if delivery == "at-least-once" && key == kmsg.EndTxn {
				continue
			}
			t.Run(name+"/"+delivery, func(t *testing.T) {
				r := newFakeRig(t, 1, nil)
				r.set("kafka.delivery.timeout.ms", "1500", "delivery", delivery)
				o := must(r.tryOpen("p"))
				recovers := func() {
					if transactional, ok := o.(connector.TransactionalOutput); ok {
						r.fence(transactional, -1)
					}
				}
				recovers()
				var mended atomic.Bool
				r.fake.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
					r.fake.KeepControl()
					return nil, errors.New("hang up"), !mended.Load()
				})
				e := r.begin(o, 0)
				check(e.write(false, "a", "0"))
				r.fails(e.commit(), connector.ErrUnavailable)
				mended.Store(true)
				recovers()
				check(r.begin(o, 0).stage("a", "0").commit())
				if delivery == "exactly-once" {
					r.holds("a=0")
				} else if len(r.records()) == 0 {
					t.Error("the record is lost")
				}
			})
		}
	}
}

func TestAKeyKeepsItsOrderAcrossOverlappingEpochs(t *testing.T) {
	for _, delivery := range []string{"exactly-once", "at-least-once"} {
		t.Run(delivery, func(t *testing.T) {
			r := newHarness(t, 2, nil)
			r.set("delivery", delivery)
			o := must(r.tryOpen("p"))
			if transactional, ok := o.(connector.TransactionalOutput); ok {
				r.fence(transactional, -1)
			}
			next := 0
			write := func(e *epoch, rows int) {
				var values []any
				for range rows {
					values, next = append(values, "k", strconv.Itoa(next)), next+1
				}
				check(e.write(false, values...))
			}
			current := r.begin(o, 0)
			for id := range int64(10) {
				following := r.begin(o, id+1)
				write(current, 3000)
				write(following, 1) // at once, while the others are still on their way
				check(current.commit())
				current = following
			}
			check(current.commit())
			records := r.records()
			for i, record := range records {
				if string(record.Value) != strconv.Itoa(i) {
					t.Fatalf("record %d is %s", i, record.Value)
				}
			}
			if len(records) != next {
				t.Errorf("%d records, want %d", len(records), next)
			}
		})
	}
}

func TestAMarkerIsFoundBehindThoseOfOtherPipelines(t *testing.T) {
	r := newHarness(t, 1, nil)
	check(r.begin(r.takeOver(-1), 7).commit())
	other := must(r.tryOpen("other")).(connector.TransactionalOutput)
	r.fence(other, -1)
	for id := range int64(40) {
		check(r.begin(other, id).commit())
	}
	r.takeOver(7)
	check(r.begin(other, 40).commit())
}

func TestAMarkerDoesNotSpeakForATopicMadeAgain(t *testing.T) {
	r := newFakeRig(t, 1, nil)
	check(r.begin(r.takeOver(-1), 0).stage("a", "0").commit())
	must(r.admin.DeleteTopic(t.Context(), r.topic))
	must(r.admin.CreateTopic(t.Context(), 1, 1, nil, r.topic))
	r.takeOver(-1)
}

func TestAMarkerTopicThatCannotBeTrustedIsRefused(t *testing.T) {
	for want, value := range map[string]string{
		"cleanup.policy=delete": "", "format version 2": `{"version":2}`, "not a record of mbatch's": "text",
	} {
		t.Run(want, func(t *testing.T) {
			r := newHarness(t, 1, nil)
			policy := map[bool]string{true: "delete", false: "compact"}[value == ""]
			must(r.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": &policy}, markerTopicOf(r.topic)))
			client := must(kgo.NewClient(kgo.SeedBrokers(r.options["kafka.bootstrap.servers"]), kgo.MetadataMinAge(10*time.Millisecond)))
			defer client.Close()
			record := &kgo.Record{Topic: markerTopicOf(r.topic), Key: []byte("marker/" + r.topic + "/p"), Value: []byte(value)}
			check(produce(t.Context(), client, record))
			_, err := must(r.tryOpen("p")).(connector.TransactionalOutput).Fence(t.Context())
			if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, connector.ErrUnavailable) {
				t.Error(err)
			}
		})
	}
}
