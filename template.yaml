AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Agent-Reach, the connection layer between AI agents.

Parameters:
  StageName:
    Description: The stage of both APIs, and so the first part of their paths.
    Type: String
    Default: prod
    AllowedPattern: "[A-Za-z0-9_]{1,64}"
  SyncBudget:
    Description: Seconds that POST /route waits before it answers 202. API Gateway gives up at 29.
    Type: Number
    Default: 27
    MinValue: 1
    MaxValue: 28
  Streaming:
    Description: Whether API Gateway streams answers. With false, a stream comes in one piece within SyncBudget.
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  ApiRateLimit:
    Description: Requests a second that each route of an API takes before it answers 429.
    Type: Number
    Default: 1000
    MinValue: 1
  ApiBurstLimit:
    Description: Requests that each route takes at once. An account's quota for this is lower than for the rate.
    Type: Number
    Default: 1000
    MinValue: 1
  DispatchConcurrency:
    Description: Instances that work off each request queue, with up to ten tasks each.
    Type: Number
    Default: 200
    MinValue: 2
    MaxValue: 1000
  AllowedFunctionArns:
    Description: Lambda functions that may be agents, separated by commas. An ARN may end in *.
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:lambda:[^*, ]+[*]?(,arn:[a-z-]+:lambda:[^*, ]+[*]?)*)?"
    ConstraintDescription: must be function ARNs separated by commas, without spaces, with * only at the end of one
  AllowedQueueArns:
    Description: SQS queues that may be agents or a reply_to, separated by commas. An ARN may end in *.
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sqs:[^*, ]+[*]?(,arn:[a-z-]+:sqs:[^*, ]+[*]?)*)?"
    ConstraintDescription: must be queue ARNs separated by commas, without spaces, with * only at the end of one
  BedrockEmbeddingModel:
    Description: The Titan model that router.embeddings may use, such as amazon.titan-embed-text-v2:0.
    Type: String
    Default: ""
    AllowedPattern: "[a-z0-9.:-]*"
  SubnetIds:
    Description: Private subnets to run in, separated by commas. They need a NAT gateway.
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
  SecurityGroupIds:
    Description: The functions' security groups in those subnets, separated by commas.
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
  AllowPrivateAgents:
    Description: Whether agents and reply_to may have private addresses.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  AlarmEmail:
    Description: An address to subscribe to the alarms.
    Type: String
    Default: ""
  OtlpEndpoint:
    Description: The base URL of an OTLP/HTTP receiver that gets the spans, such as https://otel.example.com:4318.
    Type: String
    Default: ""
    AllowedPattern: "(https?://[^ ?@]+)?"
    ConstraintDescription: must be an http or https URL with no user and no query
  OtlpHeaders:
    Description: Headers for that receiver, as name=value,name=value.
    Type: String
    Default: ""
    NoEcho: true
  LogRetentionDays:
    Description: How long logs are kept.
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
  DomainName:
    Description: A name of your own for the HTTP API, such as reach.example.com. It needs CertificateArn.
    Type: String
    Default: ""
    AllowedPattern: "(([a-z0-9]([a-z0-9-]*[a-z0-9])?[.])+[a-z][a-z0-9-]*[a-z0-9])?"
    ConstraintDescription: must be a host name in lower case, without https://, a path or a final dot
  CertificateArn:
    Description: An ACM certificate for DomainName, in the stack's own region.
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:acm:[a-z0-9-]+:[0-9]{12}:certificate/[A-Za-z0-9-]+)?"
    ConstraintDescription: must be the ARN of a certificate in AWS Certificate Manager
  HostedZoneId:
    Description: The Route 53 zone in which to point DomainName at the API. Leave it out to do that yourself.
    Type: String
    Default: ""
    AllowedPattern: "(Z[A-Z0-9]+)?"
    ConstraintDescription: must be a zone's id, such as Z0123456789ABCDEFGHIJ, without /hostedzone/
  RestoredTable:
    Description: A table to use in place of the stack's own, once `reach restore-table` has made it ready.
    Type: String
    Default: ""
    AllowedPattern: "([A-Za-z0-9_.-]{3,255})?"
    ConstraintDescription: must be a table's name, not its ARN

Rules:
  SubnetsWithSecurityGroups:
    Assertions:
      - AssertDescription: Give both SubnetIds and SecurityGroupIds, or neither.
        Assert: !Or
          - !And [!Equals [!Ref SubnetIds, ""], !Equals [!Ref SecurityGroupIds, ""]]
          - !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  DomainWithCertificate:
    Assertions:
      - AssertDescription: Give both DomainName and CertificateArn, or neither.
        Assert: !Or
          - !And [!Equals [!Ref DomainName, ""], !Equals [!Ref CertificateArn, ""]]
          - !And [!Not [!Equals [!Ref DomainName, ""]], !Not [!Equals [!Ref CertificateArn, ""]]]
      - AssertDescription: HostedZoneId needs DomainName and CertificateArn.
        Assert: !Or [!Equals [!Ref HostedZoneId, ""], !Not [!Equals [!Ref DomainName, ""]]]

Conditions:
  Streams: !Equals [!Ref Streaming, "true"]
  HasFunctionAgents: !Not [!Equals [!Ref AllowedFunctionArns, ""]]
  HasQueueAgents: !Not [!Equals [!Ref AllowedQueueArns, ""]]
  HasBedrock: !Not [!Equals [!Ref BedrockEmbeddingModel, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  InVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasDomainRecord: !And [!Not [!Equals [!Ref DomainName, ""]], !Not [!Equals [!Ref HostedZoneId, ""]]]
  IsRestored: !Not [!Equals [!Ref RestoredTable, ""]]

Globals:
  Api:
    OpenApiVersion: 3.0.1 # without it, SAM adds a second stage named Stage
  Function:
    Runtime: provided.al2023
    Architectures: [arm64]
    Handler: bootstrap
    MemorySize: 512
    Timeout: 40 # past the gateway's 29 s, so that a late answer is still recorded
    Tracing: Active
    LoggingConfig: {LogGroup: !Ref LogGroup}
    VpcConfig: !If
      - InVpc
      - SubnetIds: !Split [",", !Ref SubnetIds]
        SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
      - !Ref AWS::NoValue
    Environment:
      Variables:
        REACH_STACK: !Ref AWS::StackName
        REACH_TABLE: !If [IsRestored, !Ref RestoredTable, !Ref Table]
        REACH_BUCKET: !Ref Bucket
        REACH_REQUEST_QUEUE: !Ref RequestQueue
        REACH_PRIORITY_QUEUE: !Ref PriorityQueue
        REACH_EVENT_QUEUE: !Ref EventQueue
        REACH_REQUEST_DLQ: !Ref RequestDeadLetterQueue
        REACH_PRIORITY_DLQ: !Ref PriorityDeadLetterQueue
        REACH_EVENT_DLQ: !Ref EventDeadLetterQueue
        REACH_ADMIN_SECRET: !Ref AdminKeySecret
        REACH_SOCKET_URL: !Sub wss://${SocketApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/${StageName}
        REACH_SYNC_BUDGET: !Ref SyncBudget
        REACH_STREAMING: !Ref Streaming
        REACH_DISPATCH_CONCURRENCY: !Ref DispatchConcurrency
        REACH_ALLOWED_ARNS: !Sub ${AllowedFunctionArns},${AllowedQueueArns}
        REACH_ALLOW_PRIVATE: !Ref AllowPrivateAgents
        OTEL_EXPORTER_OTLP_ENDPOINT: !Ref OtlpEndpoint
        OTEL_EXPORTER_OTLP_HEADERS: !Ref OtlpHeaders
        OTEL_SERVICE_NAME: !Ref AWS::StackName
        # These two are for emulators. sam local invoke overrides only what is declared here.
        REACH_ALLOW_LOOPBACK: "false"
        AWS_ENDPOINT_URL: ""

Resources:
  # ---- Functions ----

  RegisterFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Registration, heartbeats and discovery.
      CodeUri: .
      Role: !GetAtt RegisterRole.Arn

  RouteFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Requests, task reads and events over HTTP.
      CodeUri: .
      Role: !GetAtt RouteRole.Arn

  StreamFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Streams of tasks, and OpenAI clients.
      CodeUri: .
      Role: !GetAtt StreamRole.Arn
      Timeout: !If [Streams, 900, 40] # a streamed call may take 840 s

  DispatchFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Queued requests, retries and notices.
      CodeUri: .
      Role: !GetAtt DispatchRole.Arn
      Timeout: 900 # an agent's own timeout may be 840 s
      # Each retry, poll and notice is one more message to its own queue, and Lambda would drop the
      # seventeenth. Attempt limits, max_depth and the task's deadline end a chain instead.
      RecursiveLoop: Allow
      Events:
        Requests:
          Type: SQS
          Properties:
            Queue: !GetAtt RequestQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref DispatchConcurrency}
        Priority:
          Type: SQS
          Properties:
            Queue: !GetAtt PriorityQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref DispatchConcurrency}

  IngestFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Task events from SQS.
      CodeUri: .
      Role: !GetAtt IngestRole.Arn
      Timeout: 30
      RecursiveLoop: Allow # a conversation between queue agents passes through here at each turn
      Events:
        Events:
          Type: SQS
          Properties:
            Queue: !GetAtt EventQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]

  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Probes, overdue tasks, dead letters and training.
      CodeUri: .
      Role: !GetAtt SweepRole.Arn
      MemorySize: 1024
      Timeout: 70 # it stops itself at 55 s
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60} # the next one is the retry
      Events:
        EachMinute: {Type: Schedule, Properties: {Schedule: rate(1 minute)}}

  AdminFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Config, keys, reports and the console.
      CodeUri: .
      Role: !GetAtt AdminRole.Arn
      MemorySize: 1024

  BridgeFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Serves A2A and MCP clients.
      CodeUri: .
      Role: !GetAtt BridgeRole.Arn
      Timeout: !If [Streams, 900, 40] # a streamed call may take 840 s

  SocketFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Agents that connect over WebSocket.
      CodeUri: .
      Role: !GetAtt SocketRole.Arn

  # ---- APIs ----

  Api:
    Type: AWS::Serverless::Api
    Properties:
      Name: !Ref AWS::StackName
      StageName: !Ref StageName
      EndpointConfiguration: {Type: REGIONAL}
      TracingEnabled: true
      BinaryMediaTypes: [image~1*] # with */*, base64 would push a 5 MiB config past Lambda's 6 MB
      MethodSettings:
        - ResourcePath: /*
          HttpMethod: "*"
          ThrottlingRateLimit: !Ref ApiRateLimit
          ThrottlingBurstLimit: !Ref ApiBurstLimit
      DisableExecuteApiEndpoint: false # the default; unless it is stated, cfn-lint refuses GatewayResponses
      AlwaysDeploy: true # SAM would not see that a new value of Streaming changes the routes
      # The routes are written out, not made from the functions' events, because SAM takes an event's
      # ResponseTransferMode only as a literal. sam build expands the aliases.
      DefinitionBody:
        openapi: 3.0.1
        info: {title: !Ref AWS::StackName, version: "1.0"}
        paths:
          /register: &toRegisterFunction
            x-amazon-apigateway-any-method:
              responses: {}
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${RegisterFunction.Arn}/invocations
          /heartbeat: *toRegisterFunction
          /agents: *toRegisterFunction
          /agents/{proxy+}: *toRegisterFunction

          /route: &toRouteFunction
            x-amazon-apigateway-any-method:
              responses: {}
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${RouteFunction.Arn}/invocations
          /tasks: *toRouteFunction
          /tasks/{id}: *toRouteFunction
          /tasks/{id}/{proxy+}: *toRouteFunction # the gateway allows no /tasks/{proxy+} beside /tasks/{id}/stream
          /events: *toRouteFunction
          /explain: *toRouteFunction
          /traces/{proxy+}: *toRouteFunction
          /conversations/{proxy+}: *toRouteFunction

          /stream: &toStreamFunction
            x-amazon-apigateway-any-method:
              responses: {}
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${StreamFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${StreamFunction.Arn}/invocations
          /tasks/{id}/stream: *toStreamFunction
          /v1/{proxy+}: *toStreamFunction

          /a2a: &toBridgeFunction
            x-amazon-apigateway-any-method:
              responses: {}
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                responseTransferMode: !If [Streams, STREAM, BUFFERED]
                timeoutInMillis: !If [Streams, 900000, 29000]
                uri: !If
                  - Streams
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${BridgeFunction.Arn}/response-streaming-invocations
                  - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${BridgeFunction.Arn}/invocations
          /a2a/{proxy+}: *toBridgeFunction
          /.well-known/agent-card.json: *toBridgeFunction
          /mcp: *toBridgeFunction

          # The admin function takes every other path, so that an unknown one gets an error envelope.
          /: &toAdminFunction
            x-amazon-apigateway-any-method:
              responses: {}
              x-amazon-apigateway-integration:
                type: aws_proxy
                httpMethod: POST
                uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${AdminFunction.Arn}/invocations
          /{proxy+}: *toAdminFunction
          /.well-known/{proxy+}: *toAdminFunction
      # The gateway's own failures are error envelopes too.
      GatewayResponses:
        THROTTLED:
          StatusCode: 429
          ResponseParameters: {Headers: {Retry-After: "'1'"}}
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"RATE_LIMITED",
              "error_message":"API Gateway is over its request rate","retryable":true}}
        # The gateway renames a function's WWW-Authenticate header, and sends the standard one only from here.
        # This answer is given once an authorizer is attached; the stack has none of its own.
        UNAUTHORIZED:
          StatusCode: 401
          ResponseParameters: {Headers: {WWW-Authenticate: "'Bearer'"}}
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"UNAUTHENTICATED",
              "error_message":"the authorizer of API Gateway refused the request","retryable":false}}
        REQUEST_TOO_LARGE:
          StatusCode: 413
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"TOO_LARGE",
              "error_message":"the body is over the limit of API Gateway","retryable":false}}
        INTEGRATION_TIMEOUT:
          StatusCode: 504
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"CHAIN_TIMEOUT",
              "error_message":"API Gateway stopped waiting; send again under the same msg_id","retryable":true}}
        MISSING_AUTHENTICATION_TOKEN:
          StatusCode: 404
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"NOT_FOUND",
              "error_message":"there is no such route; /openapi.json lists them","retryable":false}}
        DEFAULT_4XX:
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"INVALID_PARAMS",
              "error_message":$context.error.messageString,"retryable":false}}
        DEFAULT_5XX:
          StatusCode: 503
          ResponseTemplates:
            application/json: >-
              {"protocol_version":"1.0","msg_type":"error","sender":"router","payload":{"error_code":"STORE_UNAVAILABLE",
              "error_message":"the function was throttled or failed; send again under the same msg_id","retryable":true}}

  RegisterPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref RegisterFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  RoutePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref RouteFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  StreamPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref StreamFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  AdminPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref AdminFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  BridgePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref BridgeFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # The stage is served at the domain's root. The socket API cannot share a domain with it, and keeps its own address.
  Domain:
    Type: AWS::ApiGateway::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      RegionalCertificateArn: !Ref CertificateArn
      EndpointConfiguration: {Types: [REGIONAL]}
      SecurityPolicy: TLS_1_2

  DomainMapping:
    Type: AWS::ApiGateway::BasePathMapping
    Condition: HasDomain
    Properties:
      DomainName: !Ref Domain
      RestApiId: !Ref Api
      Stage: !Ref Api.Stage # unlike StageName, this waits until the stage exists

  DomainRecord:
    Type: AWS::Route53::RecordSet
    Condition: HasDomainRecord
    Properties:
      HostedZoneId: !Ref HostedZoneId
      Name: !Ref DomainName
      Type: A
      AliasTarget:
        DNSName: !GetAtt Domain.RegionalDomainName
        HostedZoneId: !GetAtt Domain.RegionalHostedZoneId

  SocketApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-sockets
      ProtocolType: WEBSOCKET
      RouteSelectionExpression: $request.body.type # matches no route, so every frame takes $default

  SocketIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref SocketApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${SocketFunction.Arn}/invocations

  SocketConnectRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref SocketApi, RouteKey: $connect, Target: !Sub "integrations/${SocketIntegration}"}

  SocketDefaultRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref SocketApi, RouteKey: $default, Target: !Sub "integrations/${SocketIntegration}"}

  SocketDisconnectRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref SocketApi, RouteKey: $disconnect, Target: !Sub "integrations/${SocketIntegration}"}

  SocketStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: [SocketConnectRoute, SocketDefaultRoute, SocketDisconnectRoute]
    Properties:
      ApiId: !Ref SocketApi
      StageName: !Ref StageName
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiBurstLimit

  SocketPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref SocketFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/*

  # ---- Data ----

  # Attribute and index names must agree with shared/internal/store/dynamostore.
  # A change here does not reach a RestoredTable, which is no resource of the stack.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: x, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: p, AttributeType: S}
        - {AttributeName: s, AttributeType: S}
        - {AttributeName: dp, AttributeType: S}
        - {AttributeName: ds, AttributeType: S}
        - {AttributeName: rp, AttributeType: S}
        - {AttributeName: rs, AttributeType: S}
        - {AttributeName: sp, AttributeType: S}
        - {AttributeName: ss, AttributeType: S}
        - {AttributeName: wp, AttributeType: S}
        - {AttributeName: ws, AttributeType: S}
        - {AttributeName: tp, AttributeType: S}
        - {AttributeName: ts, AttributeType: S}
        - {AttributeName: cp, AttributeType: S}
        - {AttributeName: cs, AttributeType: S}
      KeySchema: [{AttributeName: p, KeyType: HASH}, {AttributeName: s, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema: [{AttributeName: dp, KeyType: HASH}, {AttributeName: ds, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: ["n"]}
        - IndexName: recent
          KeySchema: [{AttributeName: rp, KeyType: HASH}, {AttributeName: rs, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: ["n"]}
        - IndexName: status
          KeySchema: [{AttributeName: sp, KeyType: HASH}, {AttributeName: ss, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: ["n"]}
        - IndexName: waiting
          KeySchema: [{AttributeName: wp, KeyType: HASH}, {AttributeName: ws, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: ["n"]}
        - IndexName: trace
          KeySchema: [{AttributeName: tp, KeyType: HASH}, {AttributeName: ts, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: ["n"]}
        - IndexName: conversation
          KeySchema: [{AttributeName: cp, KeyType: HASH}, {AttributeName: cs, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: ["n"]}

  # Values too large for the table. Each is written to a folder that outlasts its record;
  # blobs/kept/ holds those that never expire, and the sweep removes what no record points to from there.
  # A restored table needs values that have been removed since. So each stays as a noncurrent version for the
  # 35 days that the table can go back, and two more for the restore. No role may delete a version.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules: # one for each folder, since S3 may refuse prefixes that overlap
          - {Prefix: blobs/3d/, ExpirationInDays: 3, NoncurrentVersionExpiration: {NoncurrentDays: 37}, Status: Enabled}
          - {Prefix: blobs/10d/, ExpirationInDays: 10, NoncurrentVersionExpiration: {NoncurrentDays: 37}, Status: Enabled}
          - {Prefix: blobs/35d/, ExpirationInDays: 35, NoncurrentVersionExpiration: {NoncurrentDays: 37}, Status: Enabled}
          - {Prefix: blobs/100d/, ExpirationInDays: 100, NoncurrentVersionExpiration: {NoncurrentDays: 37}, Status: Enabled}
          - {Prefix: blobs/405d/, ExpirationInDays: 405, NoncurrentVersionExpiration: {NoncurrentDays: 37}, Status: Enabled}
          - {Prefix: blobs/kept/, ExpiredObjectDeleteMarker: true, NoncurrentVersionExpiration: {NoncurrentDays: 37}, Status: Enabled}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false"}

  RequestQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 345600 # 4 days
      VisibilityTimeout: 960 # just over the dispatch function's 900 s
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt RequestDeadLetterQueue.Arn
        maxReceiveCount: 5

  RequestDeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600 # 14 days, counted from the first send

  PriorityQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 345600 # 4 days
      VisibilityTimeout: 960 # just over the dispatch function's 900 s
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt PriorityDeadLetterQueue.Arn
        maxReceiveCount: 5

  PriorityDeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600 # 14 days, counted from the first send

  EventQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 345600 # 4 days
      VisibilityTimeout: 180 # six times the ingest function's 30 s
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt EventDeadLetterQueue.Arn
        maxReceiveCount: 5

  EventDeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600 # 14 days, counted from the first send

  AdminKeySecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The first admin key of Agent-Reach.
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  # ---- Permissions ----

  CorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every function does - log, trace, keep records and send for a worker.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt LogGroup.Arn
          - Effect: Allow
            Action: [xray:PutTraceSegments, xray:PutTelemetryRecords]
            Resource: "*" # X-Ray has no narrower resource
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
              - dynamodb:Query
            Resource: !If
              - IsRestored
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}
              - !GetAtt Table.Arn
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !If
              - IsRestored
              - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/due
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/recent
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/status
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/waiting
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/trace
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTable}/index/conversation
              - - !Sub ${Table.Arn}/index/due
                - !Sub ${Table.Arn}/index/recent
                - !Sub ${Table.Arn}/index/status
                - !Sub ${Table.Arn}/index/waiting
                - !Sub ${Table.Arn}/index/trace
                - !Sub ${Table.Arn}/index/conversation
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${Bucket.Arn}/blobs/*
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt RequestQueue.Arn, !GetAtt PriorityQueue.Arn]
          - !If
            - InVpc
            - Effect: Allow
              Action:
                - ec2:CreateNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:DeleteNetworkInterface
                - ec2:AssignPrivateIpAddresses
                - ec2:UnassignPrivateIpAddresses
              Resource: "*" # Lambda checks for these on every resource
            - !Ref AWS::NoValue
          - !If
            - InVpc
            - Effect: Deny # those are for the Lambda service, not for the function's own code
              Action: ec2:*
              Resource: "*"
              Condition: {"Null": {lambda:SourceFunctionArn: "false"}}
            - !Ref AWS::NoValue

  AdminKeyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Check the first admin key.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref AdminKeySecret

  DeliverPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Hand messages to agents that answer with events.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:ManageConnections
            Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/${StageName}/POST/@connections/*
          - !If
            - HasQueueAgents
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: !Split [",", !Ref AllowedQueueArns]
            - !Ref AWS::NoValue

  InvokeAgentsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasFunctionAgents
    Properties:
      Description: Call, probe and consult agents that are functions.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Split [",", !Ref AllowedFunctionArns]

  EmbeddingsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasBedrock
    Properties:
      Description: Embed examples and questions.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: bedrock:InvokeModel
            Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/${BedrockEmbeddingModel}

  RegisterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref AdminKeyPolicy
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]

  RouteRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref AdminKeyPolicy
        - !Ref DeliverPolicy
        - !If [HasFunctionAgents, !Ref InvokeAgentsPolicy, !Ref AWS::NoValue]
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]

  StreamRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref AdminKeyPolicy
        - !Ref DeliverPolicy
        - !If [HasFunctionAgents, !Ref InvokeAgentsPolicy, !Ref AWS::NoValue]
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]

  DispatchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref DeliverPolicy
        - !If [HasFunctionAgents, !Ref InvokeAgentsPolicy, !Ref AWS::NoValue]
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: Consume
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: [!GetAtt RequestQueue.Arn, !GetAtt PriorityQueue.Arn]

  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !If [HasFunctionAgents, !Ref InvokeAgentsPolicy, !Ref AWS::NoValue]
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: Consume
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt EventQueue.Arn

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !If [HasFunctionAgents, !Ref InvokeAgentsPolicy, !Ref AWS::NoValue]
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: CollectDeadLetters
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:GetQueueAttributes, sqs:ReceiveMessage, sqs:DeleteMessage]
                Resource:
                  - !GetAtt RequestDeadLetterQueue.Arn
                  - !GetAtt PriorityDeadLetterQueue.Arn
                  - !GetAtt EventDeadLetterQueue.Arn
        - PolicyName: FindOrphanedBlobs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn

  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref AdminKeyPolicy
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]

  BridgeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref AdminKeyPolicy
        - !Ref DeliverPolicy
        - !If [HasFunctionAgents, !Ref InvokeAgentsPolicy, !Ref AWS::NoValue]
        - !If [HasBedrock, !Ref EmbeddingsPolicy, !Ref AWS::NoValue]

  SocketRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CorePolicy
        - !Ref AdminKeyPolicy
      Policies:
        - PolicyName: AnswerAndClose
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: execute-api:ManageConnections
                Resource:
                  - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/${StageName}/POST/@connections/*
                  - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/${StageName}/DELETE/@connections/*

  # ---- Logs, alarms and the dashboard ----

  # One group for all functions, so that one query follows a trace_id through them.
  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Dead letters wait. See them with `reach dead-letters`, then redrive or discard them.
      Namespace: AgentReach
      MetricName: DeadLetters
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  DeadLetterQueueDepthAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep has not emptied the dead-letter queues for ten minutes. Read its log.
      Metrics:
        - {Id: overall, Expression: SUM(METRICS())}
        - Id: request
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateNumberOfMessagesVisible, Dimensions: [{Name: QueueName, Value: !GetAtt RequestDeadLetterQueue.QueueName}]}
            Stat: Minimum
            Period: 300
        - Id: priority
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateNumberOfMessagesVisible, Dimensions: [{Name: QueueName, Value: !GetAtt PriorityDeadLetterQueue.QueueName}]}
            Stat: Minimum
            Period: 300
        - Id: event
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateNumberOfMessagesVisible, Dimensions: [{Name: QueueName, Value: !GetAtt EventDeadLetterQueue.QueueName}]}
            Stat: Minimum
            Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 2
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  # One call to an agent may keep a message in the queue for a quarter of an hour.
  RequestAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A request has been queued for 20 minutes. Look at dispatch and at DispatchConcurrency.
      Metrics:
        - {Id: overall, Expression: MAX(METRICS())}
        - Id: request
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt RequestQueue.QueueName}]}
            Stat: Maximum
            Period: 300
        - Id: priority
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt PriorityQueue.QueueName}]}
            Stat: Maximum
            Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1200
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  EventAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event has been queued for five minutes. Look at ingest.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt EventQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  RouterErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The router logs errors of its own, such as a store that is away. Search the log for ERROR.
      Namespace: AgentReach
      MetricName: RouterErrors
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 4
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function crashed, timed out or could not start.
      Metrics:
        - {Id: overall, Expression: SUM(METRICS())}
        - Id: register
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref RegisterFunction}]}
            Stat: Sum
            Period: 300
        - Id: route
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref RouteFunction}]}
            Stat: Sum
            Period: 300
        - Id: stream
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref StreamFunction}]}
            Stat: Sum
            Period: 300
        - Id: dispatch
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref DispatchFunction}]}
            Stat: Sum
            Period: 300
        - Id: ingest
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref IngestFunction}]}
            Stat: Sum
            Period: 300
        - Id: sweep
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref SweepFunction}]}
            Stat: Sum
            Period: 300
        - Id: admin
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref AdminFunction}]}
            Stat: Sum
            Period: 300
        - Id: bridge
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref BridgeFunction}]}
            Stat: Sum
            Period: 300
        - Id: socket
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref SocketFunction}]}
            Stat: Sum
            Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  ThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda turns a function's work away. Raise the account's concurrency quota.
      Metrics:
        - {Id: overall, Expression: SUM(METRICS())}
        - Id: register
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref RegisterFunction}]}
            Stat: Sum
            Period: 300
        - Id: route
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref RouteFunction}]}
            Stat: Sum
            Period: 300
        - Id: stream
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref StreamFunction}]}
            Stat: Sum
            Period: 300
        - Id: dispatch
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref DispatchFunction}]}
            Stat: Sum
            Period: 300
        - Id: ingest
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref IngestFunction}]}
            Stat: Sum
            Period: 300
        - Id: sweep
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref SweepFunction}]}
            Stat: Sum
            Period: 300
        - Id: admin
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref AdminFunction}]}
            Stat: Sum
            Period: 300
        - Id: bridge
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref BridgeFunction}]}
            Stat: Sum
            Period: 300
        - Id: socket
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref SocketFunction}]}
            Stat: Sum
            Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  SweepStalledAlarm:
    Type: AWS::CloudWatch::Alarm
    DependsOn: SweepFunction
    Properties:
      AlarmDescription: No sweep has finished for ten minutes, so overdue tasks are not being recovered.
      Namespace: AgentReach
      MetricName: Sweeps
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      EvaluationPeriods: 2
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  AgentsOfflineAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An agent has been offline for five minutes. See `reach agents`.
      Namespace: AgentReach
      MetricName: AgentsOffline
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${DeadLettersAlarm.Arn}", "${DeadLetterQueueDepthAlarm.Arn}", "${RequestAgeAlarm.Arn}",
            "${EventAgeAlarm.Arn}", "${RouterErrorsAlarm.Arn}", "${FunctionErrorsAlarm.Arn}",
            "${ThrottlesAlarm.Arn}", "${SweepStalledAlarm.Arn}", "${AgentsOfflineAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Traffic", "region": "${AWS::Region}", "period": 60, "metrics": [
            ["AgentReach", "Requests", "Stack", "${AWS::StackName}", {"stat": "Sum"}],
            ["AgentReach", "TaskLatency", "Stack", "${AWS::StackName}", {"stat": "SampleCount", "label": "Tasks finished"}],
            ["AgentReach", "AgentLatency", "Stack", "${AWS::StackName}", {"stat": "SampleCount", "label": "Calls to agents"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Failures", "region": "${AWS::Region}", "period": 60, "metrics": [
            ["AgentReach", "Refusals", "Stack", "${AWS::StackName}", {"stat": "Sum"}],
            ["AgentReach", "AgentErrors", "Stack", "${AWS::StackName}", {"stat": "Sum"}],
            ["AgentReach", "TasksFailed", "Stack", "${AWS::StackName}", {"stat": "Sum"}],
            ["AgentReach", "RouterErrors", "Stack", "${AWS::StackName}", {"stat": "Sum"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Latency (ms)", "region": "${AWS::Region}", "period": 60, "metrics": [
            ["AgentReach", "TaskLatency", "Stack", "${AWS::StackName}", {"stat": "p50", "label": "Task p50"}],
            ["AgentReach", "TaskLatency", "Stack", "${AWS::StackName}", {"stat": "p99", "label": "Task p99"}],
            ["AgentReach", "AgentLatency", "Stack", "${AWS::StackName}", {"stat": "p50", "label": "Agent p50"}],
            ["AgentReach", "AgentLatency", "Stack", "${AWS::StackName}", {"stat": "p99", "label": "Agent p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Sweep", "region": "${AWS::Region}", "period": 60, "metrics": [
            ["AgentReach", "Agents", "Stack", "${AWS::StackName}", {"stat": "Maximum"}],
            ["AgentReach", "AgentsOffline", "Stack", "${AWS::StackName}", {"stat": "Maximum"}],
            ["AgentReach", "DeadLetters", "Stack", "${AWS::StackName}", {"stat": "Maximum"}],
            ["AgentReach", "TasksRecovered", "Stack", "${AWS::StackName}", {"stat": "Sum"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Oldest queued message (s)", "region": "${AWS::Region}", "period": 60, "metrics": [
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${RequestQueue.QueueName}", {"stat": "Maximum", "label": "Request"}],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${PriorityQueue.QueueName}", {"stat": "Maximum", "label": "Priority"}],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${EventQueue.QueueName}", {"stat": "Maximum", "label": "Event"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Instances at work", "region": "${AWS::Region}", "period": 60, "metrics": [
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${RouteFunction}", {"stat": "Maximum", "label": "Route"}],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${StreamFunction}", {"stat": "Maximum", "label": "Stream"}],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${DispatchFunction}", {"stat": "Maximum", "label": "Dispatch"}],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${BridgeFunction}", {"stat": "Maximum", "label": "Bridge"}]]}}
        ]}

Outputs:
  ApiUrl:
    Description: The HTTP API, for REACH_URL.
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/${StageName}
  ConsoleUrl:
    Description: The console.
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/${StageName}/console/
  DomainUrl:
    Condition: HasDomain
    Description: The HTTP API under DomainName, for REACH_URL. The console is at /console/.
    Value: !Sub https://${DomainName}
  DomainTarget:
    Condition: HasDomain
    Description: What the DNS record of DomainName must point at.
    Value: !GetAtt Domain.RegionalDomainName
  SocketUrl:
    Description: Where WebSocket agents connect. Registration tells them too.
    Value: !Sub wss://${SocketApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/${StageName}
  AdminKeySecretArn:
    Description: The secret that holds the first admin key, for REACH_KEY.
    Value: !Ref AdminKeySecret
  RequestQueueUrl:
    Description: Where producers send requests.
    Value: !Ref RequestQueue
  PriorityQueueUrl:
    Description: Where producers send high-priority requests.
    Value: !Ref PriorityQueue
  EventQueueUrl:
    Description: Where producers send task events.
    Value: !Ref EventQueue
  RequestQueueArn:
    Description: For a producer's IAM policy.
    Value: !GetAtt RequestQueue.Arn
  PriorityQueueArn:
    Description: For a producer's IAM policy.
    Value: !GetAtt PriorityQueue.Arn
  EventQueueArn:
    Description: For a producer's IAM policy.
    Value: !GetAtt EventQueue.Arn
  AlarmTopicArn:
    Description: The topic that every alarm goes to.
    Value: !Ref AlarmTopic
  DashboardName:
    Description: The CloudWatch dashboard.
    Value: !Ref Dashboard
  LogGroupName:
    Description: The log of all functions.
    Value: !Ref LogGroup
  TableName:
    Description: The table, which outlives the stack.
    Value: !Ref Table
  ActiveTableName:
    Description: The table that the functions use, and so the one to restore from. It is TableName or RestoredTable.
    Value: !If [IsRestored, !Ref RestoredTable, !Ref Table]
  BucketName:
    Description: The bucket for large values, which outlives the stack.
    Value: !Ref Bucket
