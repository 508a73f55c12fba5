//go:build aws

package compat

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

// A dump of a stack is a folder with these.
const (
	itemsFile     = "items.json"    // the table's items
	messagesFile  = "messages.json" // the bodies of the messages, by queue
	objectsFolder = "objects"       // the bucket's objects, by key
)

// attribute is a value in DynamoDB's own JSON, except that binary data stands as text, not in base64.
type attribute struct {
	S *string `json:",omitempty"`
	N *string `json:",omitempty"`
	B *string `json:",omitempty"`
}

// dump copies the stack's data into a folder. It takes the messages off their queues.
func (d *deployment) dump(folder string) storedRecords {
	items := d.dumpItems()
	writeJSON(d.t, filepath.Join(folder, itemsFile), items)
	writeJSON(d.t, filepath.Join(folder, messagesFile), d.dumpMessages())
	d.dumpObjects(filepath.Join(folder, objectsFolder))

	records := storedRecords{}
	for _, item := range items {
		var data string
		if inline := item["d"].B; inline != nil {
			data = *inline
		} else if key := item["b"].S; key != nil {
			data = string(readFile(d.t, filepath.Join(folder, objectsFolder, *key)))
		}
		partition := (*item["p"].S)[1:] // its first letter tells records from counters
		records[partition] = strings.TrimPrefix(data, "\x01")
	}
	return records
}

func (d *deployment) dumpItems() []map[string]attribute {
	var items []map[string]attribute
	pages := dynamodb.NewScanPaginator(dynamodb.NewFromConfig(d.Config), &dynamodb.ScanInput{TableName: &d.Table})
	for pages.HasMorePages() {
		page, err := pages.NextPage(d.t.Context())
		require.NoError(d.t, err)
		for _, stored := range page.Items {
			item := map[string]attribute{}
			for name, value := range stored {
				item[name] = d.attributeOf(value)
			}
			items = append(items, item)
		}
	}
	return items
}

func (d *deployment) attributeOf(value types.AttributeValue) attribute {
	switch value := value.(type) {
	case *types.AttributeValueMemberS:
		return attribute{S: &value.Value}
	case *types.AttributeValueMemberN:
		return attribute{N: &value.Value}
	case *types.AttributeValueMemberB:
		require.True(d.t, utf8.Valid(value.Value), "binary data is not text")
		return attribute{B: new(string(value.Value))}
	default:
		require.Failf(d.t, "unknown attribute", "%T", value)
		return attribute{}
	}
}

func (a attribute) relocated(r relocation) types.AttributeValue {
	switch {
	case a.S != nil:
		return &types.AttributeValueMemberS{Value: string(r.apply([]byte(*a.S)))}
	case a.N != nil:
		return &types.AttributeValueMemberN{Value: string(r.apply([]byte(*a.N)))}
	default:
		return &types.AttributeValueMemberB{Value: r.apply([]byte(*a.B))}
	}
}

// dumpMessages leaves out the delayed messages, which SQS does not show. The sweep makes up for them.
func (d *deployment) dumpMessages() map[string][]string {
	bodies := map[string][]string{}
	for queue := range d.queues {
		for {
			messages, err := d.receive(queue)
			require.NoError(d.t, err)
			if len(messages) == 0 {
				break
			}
			for _, message := range messages {
				bodies[queue] = append(bodies[queue], *message.Body)
			}
		}
	}
	return bodies
}

func (d *deployment) s3() *s3.Client {
	return s3.NewFromConfig(d.Config, func(o *s3.Options) {
		o.UsePathStyle = true
		o.DisableLogOutputChecksumValidationSkipped = true
	})
}

func (d *deployment) dumpObjects(folder string) {
	listed, err := d.s3().ListObjectsV2(d.t.Context(), &s3.ListObjectsV2Input{Bucket: &d.Bucket})
	require.NoError(d.t, err)
	require.NotEmpty(d.t, listed.Contents)
	for _, entry := range listed.Contents {
		object, err := d.s3().GetObject(d.t.Context(), &s3.GetObjectInput{Bucket: &d.Bucket, Key: entry.Key})
		require.NoError(d.t, err)
		data, err := io.ReadAll(object.Body)
		require.NoError(d.t, err)
		require.NoError(d.t, object.Body.Close())
		writeFile(d.t, filepath.Join(folder, *entry.Key), data)
	}
}

// restore fills an empty stack from a dump.
func (d *deployment) restore(folder string, r relocation) {
	var items []map[string]attribute
	require.NoError(d.t, json.Unmarshal(readFile(d.t, filepath.Join(folder, itemsFile)), &items))
	table := dynamodb.NewFromConfig(d.Config)
	for _, item := range items {
		put := &dynamodb.PutItemInput{TableName: &d.Table, Item: map[string]types.AttributeValue{}}
		for name, value := range item {
			put.Item[name] = value.relocated(r)
		}
		_, err := table.PutItem(d.t.Context(), put)
		require.NoError(d.t, err)
	}

	objects := filepath.Join(folder, objectsFolder)
	require.NoError(d.t, fs.WalkDir(os.DirFS(objects), ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := r.apply(readFile(d.t, filepath.Join(objects, key)))
		put := &s3.PutObjectInput{Bucket: &d.Bucket, Key: &key, Body: bytes.NewReader(data)}
		_, err = d.s3().PutObject(d.t.Context(), put)
		return err
	}))

	var messages map[string][]string
	require.NoError(d.t, json.Unmarshal(readFile(d.t, filepath.Join(folder, messagesFile)), &messages))
	for queue, bodies := range messages {
		for _, body := range bodies {
			d.produce(d.t, queue, body)
		}
	}
}
