package connector

import "github.com/mbatch-engine/mbatch/internal/data/memory"

// Reservation is a connector's part of the memory pool that all queries of a process share. Call TryGrow before a
// buffer grows, and flush or stop reading ahead if that is refused; ForceGrow for the least with which work goes on;
// and Shrink when a buffer goes. It is safe for concurrent use, and a nil Reservation is refused nothing.
type Reservation = memory.Reservation
