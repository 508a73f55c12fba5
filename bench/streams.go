package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	pieceInterval = time.Second / 20
	// A stream lasts for streamRounds times the length of a round. All are opened within the first half of one.
	streamRounds = 4
)

func firstPiece(b *bench) {
	agent := b.agent.upstream()
	direct, router, caddy := agent.direct(), b.startPlainRouter(agent), b.startStreamingCaddy(agent)
	m := b.medians(
		b.timeToFirstPiece(direct, nativeAPI), b.timeToFirstPiece(caddy, nativeAPI),
		b.timeToFirstPiece(router, nativeAPI), b.timeToFirstPiece(router, openAIAPI),
	)
	directs, caddys := m[0], m[1]
	against := func(what string, ours float64) {
		const format = "%+.2f ms (%.2f against %.2f ms; %.2f ms direct)"
		row(what, fmt.Sprintf(format, ours-caddys, ours, caddys, directs), "at most 5 ms later", ours-caddys <= 5)
	}
	against("Time to the first piece by `POST /stream`, against Caddy", m[2])
	against("The same by `/v1/chat/completions`", m[3])
}

// timeToFirstPiece measures the median over one round of short streams, one after another on one connection.
func (b *bench) timeToFirstPiece(s server, api streamAPI) func() float64 {
	return func() float64 {
		l := b.newListener(s, api)
		defer l.close()
		var times []float64
		for began := time.Now(); len(times) == 0 || time.Since(began) < b.round; {
			took := must(l.listen(b.ctx, newSpeech(3, 0)))
			times = append(times, milliseconds(took))
		}
		return percentile(times, 50)
	}
}

// pieceFigures describe the pieces that were sent while all streams were open. The delays are in milliseconds.
type pieceFigures struct{ median, p99, perSecond float64 }

func openStreams(b *bench) {
	agent := b.agent.upstream()
	direct, router, caddy := agent.direct(), b.startPlainRouter(agent), b.startStreamingCaddy(agent)
	rounds := inTurns(b.rounds, b.pieceDelays(direct), b.pieceDelays(router), b.pieceDelays(caddy))
	directs, ours, caddys := medianFigures(rounds[0]), medianFigures(rounds[1]), medianFigures(rounds[2])

	peak := peakMegabytes(router.pid)
	const load = "Peak memory with %d open streams, %.0f pieces a second in all, against Caddy's"
	row(fmt.Sprintf(load, b.streams, ours.perSecond),
		fmt.Sprintf("%.0f against %.0f MB", peak, peakMegabytes(caddy.pid)), "at most 400 MB", peak <= 400)
	const format = "%.2f against %.2f ms (%.2f ms direct)"
	added := ours.median - directs.median
	row("Added median delay of those pieces, against Caddy's",
		fmt.Sprintf(format, added, caddys.median-directs.median, directs.median), "under 10 ms", added < 10)
	tail := fmt.Sprintf(format, ours.p99-directs.p99, caddys.p99-directs.p99, directs.p99)
	unjudgedRow("The same at the 99th percentile", tail)
}

func medianFigures(rounds []pieceFigures) pieceFigures {
	var medians, p99s, rates []float64
	for _, round := range rounds {
		medians, p99s, rates = append(medians, round.median), append(p99s, round.p99), append(rates, round.perSecond)
	}
	return pieceFigures{median: percentile(medians, 50), p99: percentile(p99s, 50), perSecond: percentile(rates, 50)}
}

// pieceDelays measures one round of many streams at once.
func (b *bench) pieceDelays(s server) func() pieceFigures {
	return func() pieceFigures {
		speeches := make([]*speech, b.streams)
		for i := range speeches {
			speeches[i] = newSpeech(int(streamRounds*b.round/pieceInterval), pieceInterval)
		}
		check(b.listenToAll(s, speeches))

		from, to := whileAllOpen(speeches)
		var delays []float64
		for _, speech := range speeches {
			delays = append(delays, speech.delays(from, to)...)
		}
		if len(delays) == 0 {
			check(errors.New("some streams had ended before all were open; choose a longer -round"))
		}
		perSecond := float64(len(delays)) / (to - from).Seconds()
		return pieceFigures{median: percentile(delays, 50), p99: percentile(delays, 99), perSecond: perSecond}
	}
}

// listenToAll opens the streams at even intervals, so that their pieces do not all come at the same moment.
func (b *bench) listenToAll(s server, speeches []*speech) error {
	l := b.newListener(s, nativeAPI)
	defer l.close()
	readers, ctx := errgroup.WithContext(b.ctx)
	for i, speech := range speeches {
		readers.Go(func() error {
			time.Sleep(b.round / 2 * time.Duration(i) / time.Duration(len(speeches)))
			_, err := l.listen(ctx, speech)
			return err
		})
	}
	return readers.Wait()
}

// whileAllOpen gives the time at which the last stream began, and that at which the first sent its last piece.
func whileAllOpen(speeches []*speech) (from, to time.Duration) {
	to = math.MaxInt64
	for _, s := range speeches {
		from = max(from, s.readAt[0])
		to = min(to, time.Duration(s.sentAt[len(s.sentAt)-1].Load()))
	}
	return from, to
}
