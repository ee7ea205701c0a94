package spark

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// version is that of an installed Spark, and of the Scala that it was built with.
type version struct{ spark, scala string }

// testedVersion is assumed where there is no Spark to ask.
var testedVersion = version{"4.1.2", "2.13"}

// fill completes Maven coordinates. Those of Delta Lake and Hadoop are known for Spark 4.0 and 4.1.
func (v version) fill(packages string) string {
	minor := v.spark[:strings.LastIndexByte(v.spark, '.')]
	delta, hadoop := "io.delta:delta-spark_"+minor+"_"+v.scala+":"+minor+".0", "3.4.2"
	if minor == "4.0" {
		delta, hadoop = "io.delta:delta-spark_"+v.scala+":4.0.1", "3.4.1"
	}
	return strings.NewReplacer("SPARK", v.spark, "SCALA", v.scala, "DELTA", delta, "HADOOP", hadoop).Replace(packages)
}

const (
	howToGetSpark = "Install it with `pip install pyspark==4.1.2`, or unpack a release of Spark 4 and set SPARK_HOME to its folder."
	howToGetJava  = "Install Java 17 or 21, as with `apt install openjdk-17-jre-headless` or `brew install openjdk@17`, or set JAVA_HOME."
)

// findProgram looks in the folder that an environment variable names if that is set, as Spark's scripts do, and else on the PATH.
func findProgram(name, home, remedy string) (string, error) {
	program, where := name, "on the PATH, and "+home+" is not set"
	if folder := os.Getenv(home); folder != "" {
		program, where = filepath.Join(folder, "bin", name), "in "+filepath.Join(folder, "bin")+", which "+home+" names"
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fault.Outage("there is no %s %s", name, where).WithHint("%s", remedy)
	}
	return path, nil
}

var versionBanner = regexp.MustCompile(`(?s)version (\d+\.\d+\.\d+).*Scala version (\d+\.\d+)`)

// findSpark returns the path of spark-submit, and its version.
func findSpark(ctx context.Context) (string, version, error) {
	submit, err := findProgram("spark-submit", "SPARK_HOME", howToGetSpark)
	if err == nil {
		_, err = findProgram("java", "JAVA_HOME", howToGetJava)
	}
	if err != nil {
		return "", version{}, err
	}
	banner, _ := exec.CommandContext(ctx, submit, "--version").CombinedOutput()
	match := versionBanner.FindStringSubmatch(string(banner))
	switch {
	case match == nil && strings.Contains(string(banner), "UnsupportedClassVersionError"):
		return "", version{}, fault.Outage("this Java is too old for %s", submit).WithHint(howToGetJava)
	case match == nil:
		return "", version{}, fault.Outage("%s does not run:\n%s", submit, strings.TrimSpace(string(banner))).WithHint(howToGetSpark)
	case !strings.HasPrefix(match[1], "4."):
		return "", version{}, fault.Outage("%s is Spark %s, and the job needs Spark 4", submit, match[1]).WithHint(howToGetSpark)
	}
	return submit, version{match[1], match[2]}, nil
}
