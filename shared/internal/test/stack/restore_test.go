//go:build aws

package stack

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

// largeText is too large for an item, so a record with it has its body in the bucket.
func largeText() string {
	var text strings.Builder
	for text.Len() < 150<<10 {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func largeConfig() string {
	rules := make([]string, 1000)
	for i := range rules {
		const rule = `{"name":"r%d","match":{"intent":"%s%s"},"target":"desk"}`
		rules[i] = fmt.Sprintf(rule, i, rand.Text(), rand.Text())
	}
	return `{"registry":{"heartbeat_timeout":3600},"rules":[` + strings.Join(rules, ",") + `]}`
}

// This follows the steps of docs/backup.md.
func TestARestoredStackOpensEverythingOfItsMoment(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	task := func(id string) gjson.Result { return s.must(adminKey, "GET /tasks/"+id, "").Result }
	submit := func(receiver, text string) string {
		request := fmt.Sprintf(`{"receiver":%q,"payload":{"text":%q}}`, receiver, text)
		return s.must(adminKey, "POST /tasks", request).Get("task_id").Str
	}
	finish := func(id, answer string) string {
		const event = `{"msg_type":"event","sender":"slow","task_id":%q,"payload":{"status":"succeeded","answer":%q}}`
		return fmt.Sprintf(event, id, answer)
	}
	s.must(adminKey, "PUT /config", largeConfig())
	s.register("desk", s.serveAgent(func(request gjson.Result) string { return request.Get("payload").Raw }))
	slowToken := s.register("slow", s.serveAgent(always(`{"status":"accepted"}`)))
	key, text := s.clientKey(), largeText()
	finished, open := submit("desk", text), submit("slow", text)
	s.workUntil(func() bool {
		return task(finished).Get("status").Str == "succeeded" && task(open).Get("status").Str == "accepted"
	})
	queued := submit("desk", text)
	config := s.must(adminKey, "GET /config", "").Raw

	// moto restores a table only as it is now, so the first step comes before the changes that it is to undo.
	restored := s.Table + "-restored"
	_, err := dynamodb.NewFromConfig(s.Config).RestoreTableToPointInTime(t.Context(),
		&dynamodb.RestoreTableToPointInTimeInput{
			SourceTableName: aws.String(s.template.Text(s.template.Get("Outputs.ActiveTableName.Value"))),
			TargetTableName: &restored, RestoreDateTime: aws.Time(time.Now()),
		})
	require.NoError(t, err)

	s.must(slowToken, "POST /events", finish(open, "the first time"))
	s.must(adminKey, "PUT /config", `{}`)
	s.must(adminKey, "DELETE /keys/shop", "")
	later := submit("desk", "after the moment")
	laterJobs := s.receive(queue.Requests)
	s.deleteEveryObject()

	assert.Contains(t, s.reach("restore-table", restored, "--bucket", s.Bucket), "RestoredTable="+restored)
	s.update(map[string]string{"RestoredTable": restored})

	assert.True(t, config == s.must(adminKey, "GET /config", "").Raw, "the config is another")
	assert.True(t, text == task(finished).Get("result.payload.text").Str, "the finished task has another answer")
	assert.Equal(t, "accepted", task(open).Get("status").Str)
	s.must(slowToken, "POST /events", finish(open, "the second time"))
	assert.Contains(t, task(open).Get("result.payload").Raw, "the second time")
	s.must(key, "POST /route", `{"receiver":"desk","payload":"the revoked key is back"}`)

	// A job goes on if its task is in the table, and is otherwise dropped at its third delivery.
	assert.Equal(t, http.StatusNotFound, s.call(adminKey, "GET /tasks/"+later, "").status)
	require.Len(t, laterJobs, 2)
	for i := range laterJobs {
		laterJobs[i].Receives = 3
	}
	assert.Empty(t, s.deliver("dispatch", laterJobs))
	assert.True(t, text == task(queued).Get("result.payload.text").Str, "the queued task has another answer")
	s.sample("sweep")
	assert.Empty(t, s.must(adminKey, "GET /dead-letters", "").Get("dead_letters").Array())
	assert.Equal(t, restored, s.template.Text(s.template.Get("Outputs.ActiveTableName.Value")))
}

// deleteEveryObject does the worst that the functions and the bucket's lifecycle rules can do.
func (s *stack) deleteEveryObject() {
	client := s3.NewFromConfig(s.Config, func(o *s3.Options) { o.UsePathStyle = true })
	listed, err := client.ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: &s.Bucket})
	require.NoError(s.t, err)
	require.GreaterOrEqual(s.t, len(listed.Contents), 4, "the config and three tasks are large")
	for _, object := range listed.Contents {
		_, err := client.DeleteObject(s.t.Context(), &s3.DeleteObjectInput{Bucket: &s.Bucket, Key: object.Key})
		require.NoError(s.t, err)
	}
}

// reach runs the command with the stack's AWS settings, and gives its output.
func (s *stack) reach(arguments ...string) string {
	folder := s.t.TempDir()
	require.NoError(s.t, stacktest.Build(folder, "./cmd/reach"))
	command := exec.Command(filepath.Join(folder, "reach"), arguments...)
	command.Env = append(s.Env(), "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	stdout, stderr, err := run(command)
	require.NoError(s.t, err, stderr)
	return stdout
}

// update does what a deployment with other parameters does: new instances get the new settings and permissions.
func (s *stack) update(parameters map[string]string) {
	for _, instance := range s.running {
		instance.stop()
	}
	clear(s.running)
	s.template = stacktest.TemplateOf(s.t, s.Stack, parameters)
}

func TestTheBucketKeepsDeletedBodiesForAsLongAsTheTableCanGoBack(t *testing.T) {
	t.Parallel()
	const recoveryDays = 35 // DynamoDB's default, and its most
	tp := stacktest.LoadTemplate(t, nil)
	assert.True(t, tp.Properties("Table").Get("PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled").Bool())
	bucket := tp.Properties("Bucket")
	assert.Equal(t, "Enabled", bucket.Get("VersioningConfiguration.Status").Str)
	rules := bucket.Get("LifecycleConfiguration.Rules")
	assert.Contains(t, tp.Texts(rules.Get("#.Prefix")), "blobs/kept/")
	for _, rule := range rules.Array() {
		assert.Greater(t, int(rule.Get("NoncurrentVersionExpiration.NoncurrentDays").Int()), recoveryDays, rule.Raw)
		// Either one makes S3 remove old delete markers, and it refuses a rule with both.
		expires, cleans := rule.Get("ExpirationInDays").Exists(), rule.Get("ExpiredObjectDeleteMarker").Bool()
		assert.NotEqual(t, expires, cleans, rule.Raw)
	}
	for _, function := range functions {
		for _, grant := range tp.Grants(function) {
			assert.NotRegexp(t, "^s3:.*(Version|Lifecycle)", grant.Action, function)
		}
	}
}

func TestABackupOnLambdaPointsToTheRestoreSteps(t *testing.T) {
	t.Parallel()
	refusal := replyOf(deploy(t, nil).sample("admin-backup"))
	assert.Equal(t, http.StatusNotFound, refusal.status)
	assert.Contains(t, refusal.Get("payload.error_message").Str, "docs/backup.md")
}
