package operator

// Prompt is a Keyed operator that may be advanced between two Flushes too, as in continuous mode.
// Any other is advanced only at the end of an epoch, so that the watermark does not pass the rows that it holds until then.
type Prompt interface {
	// IsPrompt reports whether all that the operator holds back waits for time, and nothing for Flush.
	IsPrompt() bool
}

func (o *aggregate) IsPrompt() bool       { return o.Emit == EmitClosed || o.Emit == EmitAtOnce }
func (*changingAggregate) IsPrompt() bool { return false }
func (o *sessionWindows) IsPrompt() bool  { return o.Emit != EmitAll }
func (o *over) IsPrompt() bool            { return o.Streaming }
func (o *rank) IsPrompt() bool            { return o.EventTime != NoEventTime }
func (o *top) IsPrompt() bool             { return o.EventTime != NoEventTime }
func (o *groupState) IsPrompt() bool      { return o.Kind != EveryKey }
func (*streamJoin) IsPrompt() bool        { return true }
func (*deduplicate) IsPrompt() bool       { return true }
func (*limit) IsPrompt() bool             { return true }
