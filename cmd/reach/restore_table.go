package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/app/restore"
)

const adviceOnMissingBodies = "Check --bucket. If it is right, the bodies were deleted before the bucket kept " +
	"versions, or too long ago. Restore a later moment, or give --drop-missing to go on without those records."

func restoreTableCommand(a *app) *cobra.Command {
	options := restore.Options{Waiting: func() { a.notes.Linef("Waiting for DynamoDB to finish the table.") }}
	cmd := &cobra.Command{
		Use:   "restore-table TABLE",
		Short: "Make a table that DynamoDB has restored ready for its stack",
		Long: `Make a table from DynamoDB's point-in-time recovery ready for its stack on AWS.

It waits for the table, gives it a copy of each large body as that was then, and
turns on its TTL and its own recovery. It uses this machine's AWS credentials,
leaves the running stack alone, and is safe to repeat.

The stack's outputs ActiveTableName and BucketName give the names.`,
		Example: `  aws dynamodb restore-table-to-point-in-time --source-table-name "$ActiveTableName" \
    --target-table-name reach-restored --restore-date-time 2027-01-02T09:00:00Z
  reach restore-table reach-restored --bucket "$BucketName"
  scripts/deploy --parameter-overrides RestoredTable=reach-restored`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Bucket == "" {
				return usagef("give --bucket, which is the stack's output BucketName")
			}
			options.Table = args[0]
			result, err := restore.Table(cmd.Context(), options)
			switch {
			case errors.Is(err, restore.ErrMissing):
				return advisedError{fmt.Errorf("%w: %s", err, joinFirstFew(result.Missing)), adviceOnMissingBodies}
			case err != nil:
				return advisedError{err, "This command did not finish, and is safe to run again."}
			}
			return show(a, result, nil, showRestoredTable)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Bucket, "bucket", "", "the `NAME` of the stack's bucket")
	flags.StringVar(&options.Region, "region", "", "the AWS `REGION` (default: that of this machine's AWS settings)")
	flags.StringVar(&options.Profile, "profile", "", "the AWS `PROFILE` to use")
	flags.BoolVar(&options.DropMissing, "drop-missing", false, "delete the records whose bodies are gone for good")
	return cmd
}

func showRestoredTable(out *display.Printer, result restore.Result) {
	for _, record := range result.Missing {
		out.Linef("Dropped %s, whose body is gone.", record)
	}
	copied := display.Count(result.Copied, "large value")
	out.Linef("%s is ready, with %s copied. Switch the stack to it:", result.Table, copied)
	out.Linef("  scripts/deploy --parameter-overrides RestoredTable=%s", result.Table)
	out.Linef("Add the --stack-name, --region and --profile that the stack was deployed with.")
}
