package serve

import (
	"context"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/consumer"
)

const (
	// messagesInHand bounds each queue's concurrent work. It is high because most of that work waits
	// for an agent, and one that hangs must not use up every place.
	messagesInHand = 4096
	receiveBatch   = 32
	// visibility outlasts the longest call. A restart makes every message visible at once.
	visibility = 16 * time.Minute

	choreInterval = time.Second
	purgeInterval = 10 * time.Second
	longestSweep  = time.Minute
)

// startWorkers stands in for what AWS does: it polls the queues, runs the schedule and expires records.
func (s *Server) startWorkers() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.onClose(func() error {
		stop()
		running.Wait()
		return nil
	})
	for _, name := range queue.Names {
		running.Go(func() { s.consume(ctx, name) })
	}
	running.Go(func() { s.repeat(ctx, "purge", purgeInterval, s.store.Purge) })
	running.Go(func() {
		s.repeat(ctx, "recovery", choreInterval, func(ctx context.Context) error {
			_, err := s.router.Sweeper.Recover(ctx)
			return err
		})
	})
	running.Go(func() { s.repeat(ctx, "sweep", choreInterval/4, s.sweeper()) })
}

// sweeper sweeps once in each heartbeat interval, as the config now has it.
func (s *Server) sweeper() func(context.Context) error {
	var last time.Time
	return func(ctx context.Context) error {
		cfg, err := s.router.Configs.Current(ctx)
		if err != nil || time.Since(last) < min(cfg.Settings.HeartbeatInterval, longestSweep) {
			return err
		}
		last = time.Now()
		ctx, cancel := context.WithTimeout(ctx, longestSweep)
		defer cancel()
		_, err = s.router.Sweeper.Sweep(ctx)
		return err
	}
}

func (s *Server) repeat(ctx context.Context, name string, interval time.Duration, chore func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := chore(ctx); err != nil && ctx.Err() == nil {
			s.log.ErrorContext(ctx, name+" failed", "error", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) consume(ctx context.Context, name queue.Name) {
	var handling sync.WaitGroup
	defer handling.Wait()
	places := make(chan struct{}, messagesInHand)
	s.repeat(ctx, "receiving", choreInterval, func(ctx context.Context) error {
		for {
			messages, err := s.queue.Receive(ctx, name, receiveBatch, visibility, time.Minute)
			if err != nil {
				return err
			}
			for _, message := range messages {
				places <- struct{}{}
				handling.Go(func() {
					defer func() { <-places }()
					s.handle(ctx, message)
				})
			}
		}
	})
}

func (s *Server) handle(ctx context.Context, message queue.Received) {
	err := s.router.Consumer.Consume(ctx, message)
	switch settling := context.WithoutCancel(ctx); {
	case err == nil:
		err = s.queue.Delete(settling, message)
	case ctx.Err() != nil:
		return // the next start hands it out again
	default:
		err = s.queue.Release(settling, message, consumer.RedeliveryDelay(message.Receives))
	}
	if err != nil {
		s.log.WarnContext(ctx, "queue message not settled; it will come again", "message_id", message.ID, "error", err)
	}
}
