package compat

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// template is the part of template.yaml that its users depend on.
type template struct {
	Parameters map[string]stackParameter `yaml:"Parameters"`
	Outputs    map[string]struct {
		Value yaml.Node `yaml:"Value"`
	} `yaml:"Outputs"`
	Resources map[string]struct {
		Type string `yaml:"Type"`
	} `yaml:"Resources"`
}

type stackParameter struct {
	Type           string   `yaml:"Type"`
	Default        *string  `yaml:"Default"`
	AllowedValues  []string `yaml:"AllowedValues"`
	AllowedPattern string   `yaml:"AllowedPattern"`
	MinValue       string   `yaml:"MinValue"`
	MaxValue       string   `yaml:"MaxValue"`
	MinLength      string   `yaml:"MinLength"`
	MaxLength      string   `yaml:"MaxLength"`
}

// lastingTypes are the resources that hold data or have an address. CloudFormation replaces one that is renamed.
var lastingTypes = []string{
	"AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::SQS::Queue", "AWS::SecretsManager::Secret", "AWS::SNS::Topic",
	"AWS::Serverless::Api", "AWS::ApiGatewayV2::Api",
}

func TestStackInterface(t *testing.T) {
	var stack template
	require.NoError(t, yaml.Unmarshal(readFile(t, filepath.Join(source(), "template.yaml")), &stack))

	s := surface{}
	for name, parameter := range stack.Parameters {
		s.describeParameter(name, parameter)
	}
	for name, output := range stack.Outputs {
		s.offer("stack", "output %s: %s %s", name, output.Value.Tag, output.Value.Value)
	}
	for name, resource := range stack.Resources {
		if slices.Contains(lastingTypes, resource.Type) {
			s.offer("stack", "resource %s: %s", name, resource.Type)
		}
	}
	checkSurface(t, "stack.txt", s)
}

func (s surface) describeParameter(name string, p stackParameter) {
	subject := "parameter " + name
	s.offer(subject, "type %s", p.Type)
	if p.Default == nil {
		s.demand("stack", "%s", subject)
	} else {
		s.offer(subject, "default %q", *p.Default)
	}
	for _, value := range p.AllowedValues {
		s.offer(subject, "value %s", value)
		s.demand(subject, "a listed value")
	}
	demandIfSet := func(wording, value string) {
		if value != "" {
			s.demand(subject, "%s%s", wording, value)
		}
	}
	demandIfSet("pattern ", p.AllowedPattern)
	demandIfSet(atLeast, p.MinValue)
	demandIfSet(atLeast, p.MinLength)
	demandIfSet(atMost, p.MaxValue)
	demandIfSet(atMost, p.MaxLength)
}
