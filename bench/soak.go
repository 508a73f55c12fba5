package main

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	_ "net/http/pprof"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

// hostWithProfiler runs a router as reach serve does. A second port serves the profiler and the goroutine count.
func hostWithProfiler(ctx context.Context, dir, address, profilerAddress string) error {
	http.HandleFunc("/goroutines", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, runtime.NumGoroutine())
	})
	go func() { _ = http.ListenAndServe(profilerAddress, nil) }()
	go serve.KeepMemoryModest(context.WithoutCancel(ctx))
	log := serve.NewBatchedWriter(os.Stderr)
	defer log.Flush()
	server, err := serve.Start(ctx, serve.Options{
		Listen: address, DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "reach.yaml"),
		AdminKey: adminKey, Log: serve.NewLogger(log, false),
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return server.Close()
}

// gauge is a measure of resource use that must level off during the soak.
type gauge struct {
	name    string
	read    func() float64
	samples []float64
}

// peaks are the highest readings in the second quarter of the run, when it has warmed up, and in the last.
func (g *gauge) peaks() (early, late float64) {
	n := len(g.samples)
	return slices.Max(g.samples[n/4 : n/2]), slices.Max(g.samples[n*3/4:])
}

func soakTest(b *bench) {
	const samples, allowedGrowth = 120, 1.25
	dir, address, profiler := b.folder(), freeAddress(), freeAddress()
	retention := b.soak / 10
	write(dir, "reach.yaml", configWith(baseCount, fmt.Sprintf("task_retention: %.0f", retention.Seconds())))
	s := b.populate(b.start(dir, address, must(os.Executable()), "-host", dir, address, profiler), baseCount)
	fmt.Fprintf(os.Stderr, "to profile: go tool pprof http://%s/debug/pprof/profile\n", profiler)
	disk := &gauge{name: "MB on disk", read: func() float64 { return megabytesIn(filepath.Join(dir, "data")) }}
	gauges := []*gauge{
		{name: "MB resident", read: func() float64 { return residentMegabytes(s.pid) }},
		{name: "goroutines", read: func() float64 { return numberAt("http://" + profiler + "/goroutines") }},
		{name: "connections", read: func() float64 { return sockets(s.pid) }},
		disk,
	}
	rate := b.medians(b.rateOf(s))[0] / 2
	var sent atomic.Int64
	var load errgroup.Group
	load.Go(func() error { return b.sendSteadily(s, rate, &sent) })
	for range samples {
		time.Sleep(b.soak / samples)
		check(b.ctx.Err())
		for _, g := range gauges {
			g.samples = append(g.samples, g.read())
		}
	}
	check(load.Wait())
	for _, g := range gauges {
		early, late := g.peaks()
		what := fmt.Sprintf("%s at %.0f a second: peak %s", b.soak, float64(sent.Load())/b.soak.Seconds(), g.name)
		measured := fmt.Sprintf("%.0f in the second quarter, %.0f in the last", early, late)
		row(what, measured, "levels off", late <= early*allowedGrowth)
	}
	time.Sleep(retention + 30*time.Second)
	peak, left := slices.Max(disk.samples), disk.read()
	what := fmt.Sprintf("Disk once the tasks have expired (`task_retention: %.0f`)", retention.Seconds())
	row(what, fmt.Sprintf("%.0f MB, from a peak of %.0f", left, peak), "given back", left < peak/2)
}

// sendSteadily sends requests at a fixed rate for the length of the soak.
func (b *bench) sendSteadily(s server, rate float64, sent *atomic.Int64) error {
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer web.CloseIdleConnections()
	began := time.Now()
	senders, ctx := errgroup.WithContext(b.ctx)
	for range connections {
		senders.Go(func() error {
			for time.Since(began) < b.soak {
				n := sent.Add(1)
				time.Sleep(time.Until(began.Add(time.Duration(float64(n) / rate * float64(time.Second)))))
				if _, err := post(ctx, web, s, "/route", bodies[int(n)%len(bodies)]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return senders.Wait()
}

func numberAt(url string) (number float64) {
	response, err := http.Get(url)
	check(err)
	defer response.Body.Close()
	must(fmt.Fscan(response.Body, &number))
	return number
}

func residentMegabytes(pid int) float64 {
	var size, pages float64
	must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)))), &size, &pages))
	return pages * float64(os.Getpagesize()) / 1e6
}

func sockets(pid int) (count float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
		target, _ := os.Readlink(path)
		if strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

func megabytesIn(dir string) (size float64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil { // a compaction may just have removed the file
			size += float64(info.Size()) / 1e6
		}
		return nil
	}))
	return size
}
