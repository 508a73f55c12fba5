// The bare function is the yardstick of the cold-start benchmark: the usual set-up and one DynamoDB call.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	client := dynamodb.NewFromConfig(cfg)
	lambda.Start(func(
		ctx context.Context, request events.APIGatewayProxyRequest,
	) (events.APIGatewayProxyResponse, error) {
		key := &types.AttributeValueMemberS{Value: request.Path}
		_, err := client.GetItem(ctx, &dynamodb.GetItemInput{
			TableName: aws.String(os.Getenv("REACH_TABLE")), Key: map[string]types.AttributeValue{"p": key, "s": key},
		})
		return events.APIGatewayProxyResponse{StatusCode: http.StatusOK}, err
	})
}
