// Command mbatch runs streaming SQL pipelines. Try: mbatch demo
package main

import (
	"github.com/mbatch-engine/mbatch/cli"
	_ "github.com/mbatch-engine/mbatch/cmd/mbatch/early"
	"github.com/mbatch-engine/mbatch/dataframe"
)

func main() { cli.Main(dataframe.NewSession()) }
