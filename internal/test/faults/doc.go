// Package faults has only tests. They run real `edge run` processes on Apache
// Kafka and MinIO, do them harm, and compare the results with an oracle.
// docs/reference/guarantees.md says what they show.
//
//	testenv/with-real-services go test ./internal/test/faults
//	testenv/with-real-services go test ./internal/test/faults -v -timeout 0 -run Faults -faults 200 -seed 7
//	testenv/with-real-services go test ./internal/test/faults -run '^$' -bench Failover -benchtime 5x
//
// The processes are built with the tag `faults`, which leads their Kafka
// connections through the test and has them report each step of a commit, a
// snapshot and a restore. A seed fixes the input and the order of the faults, but
// not their timing.
package faults
