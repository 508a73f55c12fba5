// The collector is the OTLP receiver of the OpenTelemetry Collector, without the rest of that program. It listens on
// the address in its first argument. It passes the spans that it has accepted on to the URL in its second, and
// answers only then.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func main() {
	if err := start(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
	select {}
}

func start(ctx context.Context, address, onward string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	onlyHTTP := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address})
	if err := onlyHTTP.Unmarshal(config); err != nil {
		return err
	}
	next, err := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error { return post(onward, traces) })
	if err != nil {
		return err
	}
	settings := receiver.Settings{
		ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	traces, err := factory.CreateTraces(ctx, settings, config, next)
	if err != nil {
		return err
	}
	return traces.Start(ctx, componenttest.NewNopHost())
}

func post(url string, traces ptrace.Traces) error {
	body, err := ptraceotlp.NewExportRequestFromTraces(traces).MarshalProto()
	if err != nil {
		return err
	}
	response, err := http.Post(url, "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return nil
}
