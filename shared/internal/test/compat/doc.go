// Package compat holds the tests that keep the promises of earlier releases: what a release stored
// still opens, and what it offered is still there.
//
// Each folder of testdata was written by one release's own binaries, through
// scripts/make-compat-fixtures. Never change such a folder to make a test pass. A new stored format
// gets a new folder beside the old ones.
//
//	folder.zip, folder.json   a data folder of `reach serve`, and its manifest
//	stack.zip, stack.json     a stack's DynamoDB items, S3 objects and queue messages, and their manifest
//	surface/                  the Go API, the OpenAPI document, the command line and the stack's interface
//
// The tests treat the router as a black box: they build its binaries and talk to them as a user does.
// The test of the stack has the build tag aws, and runs through scripts/test-aws.
package compat
