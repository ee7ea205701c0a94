// Package integration tests the built binary against Apache Kafka and PostgreSQL, with other programs as producer and reader.
// Its tests have the build tag integration; .ci/run starts what they need.
package integration
