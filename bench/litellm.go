package main

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const liteLLMKey = "sk-only-for-this-benchmark-0123456789abcdef"

var liteLLMEnvironment = []string{
	// These are as its guide to production has them.
	"LITELLM_MODE=PRODUCTION", "LITELLM_LOG=ERROR", "LITELLM_MASTER_KEY=" + liteLLMKey,
	// These keep it on loopback.
	"LITELLM_TELEMETRY_DISABLED=true", "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_BLOG_POSTS=True",
	"LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_LOCAL_AUTOROUTER_PRESETS=True",
	"LITELLM_LOCAL_POLICY_TEMPLATES=True", "AWS_EC2_METADATA_DISABLED=true",
}

// startLiteLLM runs LiteLLM's proxy with a worker for each core, a master key and no database.
func (b *bench) startLiteLLM(upstream upstream) server {
	var config strings.Builder
	config.WriteString("model_list:\n")
	for _, m := range models {
		const entry = "- {model_name: %s, litellm_params: {model: openai/small, api_base: %q, api_key: none}}\n"
		fmt.Fprintf(&config, entry, m.name, upstream.url()+m.basePath())
	}
	dir, address := b.folder(), freeAddress()
	host, port, _ := strings.Cut(address, ":")
	command := []string{
		b.liteLLM, "--config", write(dir, "litellm.yaml", config.String()), "--host", host, "--port", port,
		"--num_workers", strconv.Itoa(runtime.NumCPU()),
		"--timeout_worker_healthcheck", "120", // A worker that is slow to start would be ended.
	}
	// It inherits nothing, since a variable such as DATABASE_URL would change what it does.
	s := b.start(dir, address, "env", slices.Concat([]string{"-i", "HOME=" + dir}, liteLLMEnvironment, command)...)
	s.key, s.agent = liteLLMKey, upstream
	b.warmUpLiteLLM(s)
	return s
}

// warmUpLiteLLM waits for some answers. The port is open before the workers have started, and each of them loads more
// code on its first calls.
func (b *bench) warmUpLiteLLM(s server) {
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Minute)
	defer cancel()
	for _, m := range models {
		var calls errgroup.Group
		for _, body := range m.chats(completionsPath, 0).bodies[:connections] {
			calls.Go(func() error {
				_, err := post(ctx, http.DefaultClient, s, completionsPath, body)
				return err
			})
		}
		check(calls.Wait())
	}
}
