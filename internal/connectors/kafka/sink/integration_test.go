//go:build integration

package sink

import "os"

func init() { realBroker = os.Getenv("MBATCH_TEST_KAFKA") }
