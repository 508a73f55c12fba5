// Package stack tests the stack of template.yaml: the real bootstraps on the Lambda runtime emulator,
// with the environment and the permissions that the template gives them. scripts/test-aws runs it.
package stack
