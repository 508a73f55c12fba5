package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/app/configfile"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func configCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "config [VERSION]",
		Short: "Print the config as YAML",
		Example: `  reach config > reach.yaml
  reach config 3 --json`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := versionArgument(args)
			if err != nil {
				return err
			}
			return a.printConfig(cmd.Context(), version)
		},
	}
}

func (a *app) printConfig(ctx context.Context, version int64) error {
	router := a.client()
	if !a.json {
		document, err := router.ConfigYAML(ctx, version)
		if err != nil {
			return err
		}
		if display.Verbatim(string(document)) {
			a.out.Block("", string(document))
			return nil
		}
		// Escaping a control character would change a YAML string but not a JSON one, and JSON is valid YAML.
	}
	config, err := router.Config(ctx, version)
	if err == nil {
		a.out.JSON(config)
	}
	return err
}

func applyCommand(a *app) *cobra.Command {
	var change changeFlags
	var maxMoved uint
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the config with a YAML or JSON file",
		Long: `Store a file as the next version of the config. A ${NAME} in an address, a header
value or a client_secret is first filled in from the environment.`,
		Example: `  reach apply reach.yaml --dry-run
  reach apply reach.yaml --dry-run --max-moved 10
  reach apply reach.yaml --if-version 7`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			gated := cmd.Flags().Changed("max-moved")
			if gated && !change.dryRun {
				return usagef("--max-moved needs --dry-run")
			}
			document, err := readInput(args[0], a.stdin, protocol.MaxConfigBytes)
			if err != nil {
				return err
			}
			applied, err := a.apply(cmd.Context(), args[0], document, change)
			if err != nil || !gated {
				return err
			}
			return judgeMoves(a.notes, applied.Replay, maxMoved)
		},
	}
	change.addAll(cmd)
	cmd.Flags().UintVar(&maxMoved, "max-moved", 0, "fail a dry run in which more than `N` requests would go elsewhere")
	return cmd
}

// apply stores a config document, which was read from path, and shows the result.
func (a *app) apply(ctx context.Context, path string, config []byte, change changeFlags) (protocol.Applied, error) {
	filled, err := configfile.Fill(config, a.getenv)
	if err != nil {
		return protocol.Applied{}, fmt.Errorf("%s: %w", inputName(path), err)
	}
	applied, err := a.client().PutConfig(ctx, filled, change.options()...)
	applied.Diff = configfile.RedactDiff(applied.Diff, config, a.getenv)
	if protocol.CodeOf(err) == protocol.CodeInvalidConfig {
		return applied, fmt.Errorf("%s: %w", inputName(path), err)
	}
	return applied, a.showChange(applied, err, change.dryRun)
}

func rollbackCommand(a *app) *cobra.Command {
	var change changeFlags
	cmd := &cobra.Command{
		Use:   "rollback [VERSION]",
		Short: "Bring back an earlier config, by default the one before this",
		Long: `Store an earlier version of the config again, as a new version. Nothing is lost:
a second rollback undoes the first. "reach rules history" lists the versions.`,
		Example: `  reach rollback
  reach rollback 3 --dry-run`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := versionArgument(args)
			if err != nil {
				return err
			}
			return a.rollback(cmd.Context(), version, change)
		},
	}
	change.addDryRun(cmd)
	return cmd
}

func (a *app) rollback(ctx context.Context, version int64, change changeFlags) error {
	router := a.client()
	// The current version is read from the config itself, because the list of versions may lag.
	current, err := router.Config(ctx, client.Current)
	if err != nil {
		return err
	}
	if current.Version == 0 {
		return errors.New("no config has been stored yet, so there is nothing to undo")
	}
	if version == client.Current {
		version = current.Version - 1
	}
	opts := append(change.options(), client.IfVersion(current.Version))
	var applied protocol.Applied
	restored := fmt.Sprint("version ", version)
	if version == 0 {
		restored = "the empty config"
		applied, err = router.PutConfig(ctx, []byte("{}"), opts...)
	} else {
		applied, err = router.Rollback(ctx, version, opts...)
	}
	return show(a, applied, err, func(p *display.Printer, applied protocol.Applied) {
		p.Linef("Going back to %s:", restored)
		view.Applied(p, applied, change.dryRun)
	})
}

// versionArgument reads "3" or "v3". Without an argument it gives client.Current.
func versionArgument(args []string) (int64, error) {
	if len(args) == 0 {
		return client.Current, nil
	}
	version, err := strconv.ParseInt(strings.TrimPrefix(strings.ToLower(args[0]), "v"), 10, 64)
	if err != nil || version < 1 {
		return 0, usagef("%q is not a version: they are numbered from 1, and `reach rules history` lists them", args[0])
	}
	return version, nil
}
