package source

import (
	"context"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

func (r *reader) Plan(ctx context.Context, request connector.PlanRequest) (offsets.Step, error) {
	r.committer.begin(request.From, r.selection)
	deadline := time.Now().Add(request.Wait)
	if request.Drain && r.drainEnds == nil {
		r.freshUntil = time.Time{}
	}
	for {
		step, err := r.planNow(ctx, request)
		if err != nil || !isEmpty(step) || request.Drain || r.finished || !time.Now().Before(deadline) {
			r.committer.forget(step.Forget)
			return step, err
		}
		if err := r.awaitNews(ctx, time.Until(deadline)); err != nil {
			return offsets.Step{}, err
		}
	}
}

func isEmpty(step offsets.Step) bool { return len(step.Ranges)+len(step.Forget) == 0 }

// planNow plans what the tail has. It asks the brokers if the tail cannot tell, and before it says that there is
// nothing to a caller who will not wait, since a record that was just written may be on its way.
func (r *reader) planNow(ctx context.Context, request connector.PlanRequest) (step offsets.Step, err error) {
	s := r.tail.listOffsets(request.From)
	if s != nil && !request.Drain && r.end.option == "" {
		if s.lag() > 0 && r.enough(s.lag()) {
			return r.cut(s, request), nil
		}
		if request.Wait > 0 {
			return step, nil
		}
	}
	began := time.Now()
	err = r.retry(ctx, "list offsets in Kafka", func() (err error) {
		if request.Drain && r.drainEnds == nil {
			if err := r.awaitTransactions(ctx); err != nil {
				return err
			}
		}
		if s, err = r.listOffsets(ctx, request); err == nil && len(s.losses) > 0 {
			s, err = r.listOffsetsAgain(ctx, request)
		}
		return err
	})
	if err != nil {
		return step, err
	}
	for _, what := range s.losses {
		if err := r.lose(what); err != nil {
			return step, err
		}
	}
	if err := r.checkBounds(s); err != nil {
		return step, err
	}
	if request.Drain || len(s.losses) > 0 || r.enough(s.lag()) {
		step = r.cut(s, request)
	}
	r.finished = r.isLast(s, step, began)
	if request.Wait > 0 && !request.Drain && !r.finished && step.Lag() == 0 {
		r.ensureTail(s.spans)
	}
	return step, nil
}

// enough applies minOffsetsPerTrigger. As in Spark, a run's first step is never held back.
func (r *reader) enough(lag int64) bool {
	if lag < r.minOffsets && time.Since(r.lastBatch) < r.maxDelay {
		return false
	}
	if lag > 0 {
		r.lastBatch = time.Now()
	}
	return true
}

// cut shares the budget among the spans, and makes a step of them.
func (r *reader) cut(s *listing, request connector.PlanRequest) offsets.Step {
	lags := make([]int64, len(s.spans))
	for i, span := range s.spans {
		lags[i] = span.end - span.from
	}
	shares := lags
	switch budget := request.Budget; {
	case r.maxOffsets > 0 && (budget <= 0 || r.maxOffsets <= budget):
		shares = ratecontrol.Split(r.maxOffsets, lags)
	case budget > 0:
		shares = ratecontrol.Split(budget, r.inTurn(lags, budget))
	}
	step := offsets.Step{Forget: s.forget}
	noted := ""
	for i, span := range s.spans {
		if lags[i]+span.beyond == 0 && !span.moved {
			continue
		}
		to := span.from + shares[i]
		step.Ranges = append(step.Ranges, offsets.Range{Partition: span.name, From: span.from, To: to, Lag: lags[i] - shares[i] + span.beyond})
		if epoch := r.topics.Epoch(span.Partition); epoch != wire.NoEpoch {
			note := encodeEpoch(epoch, to)
			step.Ranges = append(step.Ranges, offsets.Range{Partition: epochNote(span.name), From: note, To: note})
		}
		if id := identity(r.topics[span.Topic]); span.Topic != noted && id != 0 {
			noted = span.Topic
			step.Ranges = append(step.Ranges, offsets.Range{Partition: identityNote(noted), From: id, To: id})
		}
	}
	return step
}
