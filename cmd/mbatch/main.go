// Command mbatch runs streaming SQL pipelines. Try: mbatch demo
package main

import (
	"github.com/mbatch-engine/mbatch/cli"
	"github.com/mbatch-engine/mbatch/dataframe"
)

func main() { cli.Main(dataframe.NewSession()) }
