package telemetry

import (
	"context"
	"log/slog"
)

// Observer is told of events whatever the log's level. Its methods must not wait for anything.
type Observer interface {
	Received(Received)
	Called(Called)
	Finished(Finished)
	Spent(Spent)
	// Faulted stands for a line that is logged as an error.
	Faulted()
}

// Observable is an event that observers are told of.
type Observable interface {
	tell(Observer)
}

// WithObserver returns a log that also tells an observer of its events. Every service has the log, so none needs a
// second dependency.
func WithObserver(log *slog.Logger, observer Observer) *slog.Logger {
	return slog.New(&observed{log.Handler(), observer})
}

// Observe tells the log's observers of an event, and logs nothing.
func Observe[E Observable](log *slog.Logger, event E) { tellObservers(log.Handler(), event) }

// tellObservers returns the handler that is left without the observers.
func tellObservers[E Observable](handler slog.Handler, event E) slog.Handler {
	for {
		outer, ok := handler.(*observed)
		if !ok {
			return handler
		}
		event.tell(outer.observer)
		handler = outer.next
	}
}

type observed struct {
	next     slog.Handler
	observer Observer
}

func (o *observed) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError || o.next.Enabled(ctx, level)
}

func (o *observed) Handle(ctx context.Context, line slog.Record) error {
	if line.Level >= slog.LevelError {
		o.observer.Faulted()
	}
	if !o.next.Enabled(ctx, line.Level) {
		return nil
	}
	return o.next.Handle(ctx, line)
}

func (o *observed) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &observed{o.next.WithAttrs(attrs), o.observer}
}

func (o *observed) WithGroup(name string) slog.Handler {
	return &observed{o.next.WithGroup(name), o.observer}
}
