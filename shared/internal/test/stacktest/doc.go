// Package stacktest plays the parts of AWS that moto lacks, as template.yaml sets them up: API Gateway, Lambda, the
// event source mappings and the schedule. Its tests run through scripts/local_aws.py.
package stacktest
