// Package compat holds no code. Its test keeps the promise that what one release
// has stored, every later one opens.
//
// Each folder under testdata is a pipeline stopped halfway by the release that
// introduced those formats. Never change one. For a new format, copy a folder's
// pipeline.yaml into a new folder, and fill that with
//
//	go test ./internal/test/compat -write testdata/NAME
//
// With -memory 4000, the last batch is so small that the pipeline stops with backlogs.
//
// Each folder under cuts is a bucket that a pipeline is recovered from. A new one is made with
//
//	go test ./internal/test/compat -run StoredCut -write-cut cuts/NAME
package compat
