// Sessions is the mbatch command line with one more function, which cuts each user's clicks into visits.
//
//	cd examples/sessions
//	go run . sql -f visits.sql --trigger available-now
package main

import (
	"log"

	"github.com/mbatch-engine/mbatch/cli"
	"github.com/mbatch-engine/mbatch/dataframe"
)

func main() {
	s := dataframe.NewSession()
	if err := sessionize.Register(s, "sessionize"); err != nil {
		log.Fatal(err)
	}
	cli.Main(s)
}
