AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Tidings, a notification service that loses nothing and explains every decision.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [W1100, W1101] # YAML anchors: SAM expands them before CloudFormation reads the template

Parameters:
  Channels:
    Type: String
    Default: email,sms,push,inbox
    AllowedPattern: "[a-z]+(,[a-z]+)*"
    ConstraintDescription: must be channel names joined by commas, with no spaces
    Description: The channels to deploy, of email, sms, push, inbox, whatsapp, slack, teams, discord and webhook.
  Environment:
    Type: String
    Default: ""
    AllowedPattern: "([a-z][a-z0-9-]{0,31})?"
    ConstraintDescription: must be empty or a name in small letters, digits and dashes, such as staging
    Description: The environment that this stack is. It then takes only catalogs that were pushed with that --env.
  DomainName:
    Type: String
    Default: ""
    AllowedPattern: "([a-z0-9-]+(\\.[a-z0-9-]+)+)?"
    ConstraintDescription: must be empty or a host name in lower case, such as notify.acme.example
    Description: Your own domain for the API, links, callbacks and the console. The inbox's socket is at live.{DomainName}.
  CertificateArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:acm:\\S+)?"
    ConstraintDescription: must be empty or the ARN of a certificate in ACM
    Description: A certificate in the stack's region that covers DomainName and live.{DomainName}.
  HostedZoneId:
    Type: String
    Default: ""
    AllowedPattern: "[A-Z0-9]*"
    ConstraintDescription: must be empty or the id of a Route 53 zone
    Description: The Route 53 zone in which to make the domain's records. Empty means that you make them.
  PublicUrl:
    Type: String
    Default: ""
    AllowedPattern: "(https://[^\\s?#]+)?"
    ConstraintDescription: must be empty or an https URL with no query
    Description: The URL for links and provider callbacks, if you route it to the API yourself. It overrides DomainName.
  ExistingTable:
    Type: String
    Default: ""
    AllowedPattern: "([A-Za-z0-9_.-]{3,255})?"
    ConstraintDescription: must be empty or a table's name
    Description: A restored table to use. The stack then lets go of its own, and does not delete it.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: "([^@\\s]+@[^@\\s]+)?"
    ConstraintDescription: must be empty or an email address
    Description: An address to subscribe to the alarm topic.
  RunbookUrl:
    Type: String
    Default: docs/runbook.md
    Description: Where your team reads the runbook. Each alarm's description links to its entry there.
  Dashboard:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to make the CloudWatch dashboard. An account's first three are free.
  SesReceipts:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to take receipts from SES. Turn it off in a region that lacks SES.
  AwsSmsReceipts:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to take receipts from AWS End User Messaging, which the account must be subscribed to.
  MetricMathAlarms:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to make the alarms that combine metrics. Turn it off only for an emulator that lacks them.
  RetentionDays:
    Type: Number
    Default: 30
    MinValue: 1
    Description: How long a finished notification, and so its idempotency key, is kept.
  InboxRetentionDays:
    Type: Number
    Default: 365
    MinValue: 1
    Description: How long an inbox item is kept.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long logs are kept.
  CriticalConcurrency:
    Type: Number
    Default: 4
    MinValue: 2
    MaxValue: 1000
    Description: The most senders at once on each channel's critical lane.
  StandardConcurrency:
    Type: Number
    Default: 3
    MinValue: 2
    MaxValue: 1000
    Description: The most senders at once on each channel's standard lane.
  BulkConcurrency:
    Type: Number
    Default: 2
    MinValue: 2
    MaxValue: 1000
    Description: The most senders at once on each channel's bulk lane.
  BackgroundConcurrency:
    Type: Number
    Default: 3
    MinValue: 2
    MaxValue: 1000
    Description: The most workers at once, and the most receipt readers. Workers share a large release or broadcast.

Rules:
  DomainHasCertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName needs a CertificateArn.

Conditions:
  HasOwnTable: !Equals [!Ref ExistingTable, ""]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  UsesDomain: !And [!Condition HasDomain, !Not [!Condition HasPublicUrl]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasDashboard: !Equals [!Ref Dashboard, "true"]
  # Conditions have no "contains": a list holds a name if cutting the name out changes it.
  HasEmail: !Not [!Equals [!Join ["", !Split [",email,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasSms: !Not [!Equals [!Join ["", !Split [",sms,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasPush: !Not [!Equals [!Join ["", !Split [",push,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasInbox: !Not [!Equals [!Join ["", !Split [",inbox,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasWhatsapp: !Not [!Equals [!Join ["", !Split [",whatsapp,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasSlack: !Not [!Equals [!Join ["", !Split [",slack,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasTeams: !Not [!Equals [!Join ["", !Split [",teams,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasDiscord: !Not [!Equals [!Join ["", !Split [",discord,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasWebhook: !Not [!Equals [!Join ["", !Split [",webhook,", !Sub ",${Channels},"]], !Sub ",${Channels},"]]
  HasSesReceipts: !And [!Condition HasEmail, !Equals [!Ref SesReceipts, "true"]]
  HasSmsReceipts: !And [!Condition HasSms, !Equals [!Ref AwsSmsReceipts, "true"]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    Handler: app.handler
    MemorySize: 512
    Layers: [!Ref CoreLayer]
    LoggingConfig:
      LogGroup: !Ref Logs
      LogFormat: JSON
      ApplicationLogLevel: INFO
      SystemLogLevel: WARN # drops the billed START, END and REPORT lines of invocations that went well
    Environment:
      Variables:
        TIDINGS_STACK: !Ref AWS::StackName
        TIDINGS_ENVIRONMENT: !Ref Environment
        TIDINGS_TABLE: &table-name !If [HasOwnTable, !Ref Table, !Ref ExistingTable]
        TIDINGS_BUCKET: !Ref Files
        TIDINGS_QUEUE_PREFIX: !Sub https://sqs.${AWS::Region}.${AWS::URLSuffix}/${AWS::AccountId}/${AWS::StackName}
        TIDINGS_CHANNELS: !Ref Channels
        TIDINGS_PUBLIC_URL: &public-url !If
          - UsesDomain
          - !Sub https://${DomainName}
          - !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
        TIDINGS_SECRETS_PATH: !Sub /tidings/${AWS::StackName}
        TIDINGS_RETENTION_DAYS: !Ref RetentionDays
        TIDINGS_INBOX_RETENTION_DAYS: !Ref InboxRetentionDays
        TIDINGS_SOCKET_URL: &socket-url !Sub ${SocketApi.ApiEndpoint}/live
        TIDINGS_PUBLIC_SOCKET_URL: !If [UsesDomain, !Sub "wss://live.${DomainName}", ""]
        TIDINGS_WORKERS: !Ref BackgroundConcurrency
        TIDINGS_EVENT_BUS: !Ref EventBus
        TIDINGS_ALARM_TOPIC: !Ref AlarmTopic
        TIDINGS_RECEIPTS_FROM: !Join [",", [!If [HasSesReceipts, ses, ""], !If [HasSmsReceipts, aws_sms, ""]]]

Resources:
  # ---- Channels. To add one, copy an entry and its condition above.

  EmailChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasEmail
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters:
        <<: &every-channel
          Stack: !Ref AWS::StackName
          Channels: !Ref Channels
          Layer: !Ref CoreLayer
          Table: *table-name
          Bucket: !Ref Files
          DeadLetterQueueArn: !GetAtt DeadLetterQueue.Arn
          EventBus: !Ref EventBus
          AlarmTopic: !Ref AlarmTopic
          Logs: !Ref Logs
          WriteLogs: !Ref WriteLogs
          PublicUrl: *public-url
          RunbookUrl: !Ref RunbookUrl
          MetricMathAlarms: !Ref MetricMathAlarms
          RetentionDays: !Ref RetentionDays
          InboxRetentionDays: !Ref InboxRetentionDays
          SocketApi: !Ref SocketApi
          SocketUrl: *socket-url
          CriticalConcurrency: !Ref CriticalConcurrency
          StandardConcurrency: !Ref StandardConcurrency
          BulkConcurrency: !Ref BulkConcurrency
        Channel: email
        ProviderActions: ses:SendEmail,ses:SendRawEmail,ses:GetAccount
        ConfigurationSet: !If [HasSesReceipts, !Ref EmailConfigurationSet, ""]

  SmsChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasSms
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters:
        <<: *every-channel
        Channel: sms
        ProviderActions: sms-voice:SendTextMessage
        ConfigurationSet: !If [HasSmsReceipts, !Ref SmsConfigurationSet, ""]

  PushChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasPush
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: push}

  InboxChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasInbox
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: inbox}

  WhatsappChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasWhatsapp
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: whatsapp}

  SlackChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasSlack
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: slack}

  TeamsChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasTeams
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: teams}

  DiscordChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasDiscord
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: discord}

  WebhookChannel:
    Type: AWS::CloudFormation::Stack
    Condition: HasWebhook
    Properties:
      TemplateURL: stack/channel.yaml
      Parameters: {<<: *every-channel, Channel: webhook}

  # ---- Shared by every function

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  # It may not exist, so name it with the anchors `table-name`, `table` and `indexes`.
  Table:
    Type: AWS::DynamoDB::Table
    Condition: HasOwnTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      SSESpecification: {SSEEnabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: line, AttributeType: S}
        - {AttributeName: wake, AttributeType: "N"}
        - {AttributeName: owner, AttributeType: S}
        - {AttributeName: at, AttributeType: "N"}
        - {AttributeName: feed, AttributeType: S}
        - {AttributeName: place, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - {AttributeName: line, KeyType: HASH}
            - {AttributeName: wake, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: list
          KeySchema:
            - {AttributeName: owner, KeyType: HASH}
            - {AttributeName: at, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [type, entity]}
        - IndexName: activity
          KeySchema:
            - {AttributeName: feed, KeyType: HASH}
            - {AttributeName: place, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [marks]}

  # Attachments. It has no versions, so that a deleted file is gone. A task deletes each of those under files/.
  Files:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      LifecycleConfiguration:
        Rules: [{Id: uploads, Status: Enabled, Prefix: uploads/, ExpirationInDays: 1}]

  FilesPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Files
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Files.Arn, !Sub "${Files.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-dead-letters
      MessageRetentionPeriod: 1209600 # 14 days: a message's age here includes its time in the lane
      ReceiveMessageWaitTimeSeconds: 1 # a short poll asks only some of SQS's servers, so a drain would miss messages
      SqsManagedSseEnabled: true

  # One group for all functions, so that one query follows a notification from end to end.
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /tidings/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  WriteLogs:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn

  # ---- The HTTP API. Its routes are resources of their own, so the functions can know its URL with no cycle.

  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref HttpApi
      StageName: $default
      AutoDeploy: true

  SubmitRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: POST /v1/notifications
      Target: !Sub integrations/${IntakeIntegration}

  BatchRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: POST /v1/notifications/batch
      Target: !Sub integrations/${IntakeIntegration}

  DefaultRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${ApiIntegration}

  # ---- The WebSocket API, which tells open pages that an inbox has changed. Pages send nothing, so it has one route.

  SocketApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-live
      ProtocolType: WEBSOCKET
      RouteSelectionExpression: $request.body.action

  SocketStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: ConnectRoute
    Properties:
      ApiId: !Ref SocketApi
      StageName: live
      AutoDeploy: true

  ConnectRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref SocketApi
      RouteKey: $connect
      Target: !Sub integrations/${ConnectIntegration}

  ConnectIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref SocketApi
      IntegrationType: AWS_PROXY
      IntegrationMethod: POST
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${ApiFunction.Arn}/invocations

  ConnectPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/*

  # ---- The custom domain. API Gateway cannot serve an HTTP API and a WebSocket API under one name.

  HttpDomain:
    Type: AWS::CloudFormation::Stack
    Condition: HasDomain
    Properties:
      TemplateURL: stack/domain.yaml
      Parameters:
        Name: !Ref DomainName
        CertificateArn: !Ref CertificateArn
        HostedZoneId: !Ref HostedZoneId
        Api: !Ref HttpApi
        Stage: !Ref HttpStage

  SocketDomain:
    Type: AWS::CloudFormation::Stack
    Condition: HasDomain
    Properties:
      TemplateURL: stack/domain.yaml
      Parameters:
        Name: !Sub live.${DomainName}
        CertificateArn: !Ref CertificateArn
        HostedZoneId: !Ref HostedZoneId
        Api: !Ref SocketApi
        Stage: !Ref SocketStage

  # ---- intake. In each role, the policy `code` is what the handler calls and `trigger` is what Lambda does for it.

  IntakeFunction:
    Type: AWS::Serverless::Function
    Metadata: &one-file {SkipBuild: true} # nothing to install: the layer has it all
    Properties:
      CodeUri: functions/intake
      Timeout: 29
      MemorySize: 1024
      Role: !GetAtt IntakeRole.Arn

  IntakeIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt IntakeFunction.Arn
      PayloadFormatVersion: "2.0"

  IntakePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref IntakeFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: &any-route !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  IntakeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: &lambda-may-assume
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: code
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate, dynamodb:UpdateItem]
                Resource: &table !If
                  - HasOwnTable
                  - !GetAtt Table.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTable}
              - &read-uploads
                Effect: Allow
                Action: [s3:GetObject]
                Resource: &uploads !Sub ${Files.Arn}/uploads/*
              - &see-what-is-missing
                Effect: Allow
                Action: [s3:ListBucket] # without it, S3 answers 403 for an object that does not exist
                Resource: !GetAtt Files.Arn
              - &store-files
                Effect: Allow
                Action: [s3:PutObject]
                Resource: &files !Sub ${Files.Arn}/files/*
              - &use-the-hashing-key
                Effect: Allow
                Action: [ssm:GetParameter, ssm:PutParameter] # whichever function first needs it makes it
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tidings/${AWS::StackName}/_hashing-key
              - &send-to-lanes-and-work
                Effect: Allow
                Action: [sqs:SendMessage]
                Resource:
                  - &critical !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-*-critical
                  - &standard !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-*-standard
                  - &bulk !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-*-bulk
                  - !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-work
              # The wildcards of the stack `shop` also match `shop-test-email-bulk`. A channel's name has no hyphen,
              # so a queue with three words after the stack's name is never the stack's own.
              - &no-other-stacks-lanes
                Effect: Deny
                Action: [sqs:SendMessage, sqs:GetQueueAttributes]
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-*-*-*

  # ---- api

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata: *one-file
    Properties:
      CodeUri: functions/api
      Timeout: 29
      MemorySize: 1024
      Role: !GetAtt ApiRole.Arn

  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: *any-route

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda-may-assume
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: code
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
                Resource: *table
              - &list-older-users
                Effect: Allow
                Action: [dynamodb:Scan] # once, to list the users and the catalogs that 0.1.0 stored
                Resource: *table
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: &indexes !If
                  - HasOwnTable
                  - !Sub ${Table.Arn}/index/*
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTable}/index/*
              - *send-to-lanes-and-work
              - *no-other-stacks-lanes
              - Effect: Allow
                Action: [sqs:GetQueueAttributes]
                Resource: [*critical, *standard, *bulk, !GetAtt DeadLetterQueue.Arn, !GetAtt RejectedEventsQueue.Arn]
              - Effect: Allow
                Action: [ssm:GetParameter, ssm:PutParameter, ssm:DeleteParameter]
                Resource: &secrets !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tidings/${AWS::StackName}/*
              - Effect: Allow
                Action: [ssm:GetParametersByPath]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tidings/${AWS::StackName}
              - *read-uploads
              - *see-what-is-missing
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObject] # an upload's URL acts with this role
                Resource: [*uploads, *files]
              - Effect: Allow
                Action: [execute-api:ManageConnections]
                Resource:
                  - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/live/POST/@connections/*
                  - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/live/DELETE/@connections/*
              - Effect: Allow
                Action: [sns:GetTopicAttributes]
                Resource: !Ref AlarmTopic
              - Effect: Allow
                Action: [ses:GetEmailIdentity]
                Resource: !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
              - Effect: Allow
                Action: [lambda:GetAccountSettings, ses:GetAccount]
                Resource: "*" # these two name no resource

  # ---- scheduler

  SchedulerFunction:
    Type: AWS::Serverless::Function
    Metadata: *one-file
    Properties:
      CodeUri: functions/scheduler
      Timeout: 70 # a run stops releasing just before the next begins
      MemorySize: 1769 # a whole core, since releasing is bound by it
      Role: !GetAtt SchedulerRole.Arn
      # The next minute's run does whatever a failed one left, so a run is neither retried nor kept.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        EachMinute:
          Type: ScheduleV2
          Properties:
            Name: !Ref AWS::StackName
            ScheduleExpression: rate(1 minute)
            Input: "{}"
            RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda-may-assume
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: code
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate]
                Resource: *table
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource:
                  - !If
                    - HasOwnTable
                    - !Sub ${Table.Arn}/index/due
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTable}/index/due
                  - !If # only to learn that it has been built
                    - HasOwnTable
                    - !Sub ${Table.Arn}/index/activity
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTable}/index/activity
              - *send-to-lanes-and-work
              - *no-other-stacks-lanes
              - Effect: Allow
                Action: [sqs:GetQueueAttributes]
                Resource: [*critical, *standard, *bulk]

  # ---- worker

  # No dead-letter queue: a task's row is the truth, and the scheduler enqueues it again until it is done.
  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-work
      VisibilityTimeout: 180
      MessageRetentionPeriod: 3600
      SqsManagedSseEnabled: true

  WorkerFunction:
    Type: AWS::Serverless::Function
    Metadata: *one-file
    Properties:
      CodeUri: functions/worker
      Timeout: 120
      MemorySize: 1769 # a whole core: fan-out is bound by it, so less would cost the same and be slower
      Role: !GetAtt WorkerRole.Arn
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref BackgroundConcurrency}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda-may-assume
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: trigger
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt WorkQueue.Arn
        - PolicyName: code
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate, dynamodb:UpdateItem, dynamodb:BatchWriteItem]
                Resource: *table
              - *list-older-users
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: *indexes
              - *send-to-lanes-and-work
              - *no-other-stacks-lanes
              - Effect: Allow
                Action: [sqs:GetQueueAttributes]
                Resource: [*critical, *standard, *bulk]
              - Effect: Allow
                Action: [sqs:ChangeMessageVisibility] # gives back what another worker should take
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility]
                Resource: !GetAtt DeadLetterQueue.Arn
              - Effect: Allow
                Action: [s3:DeleteObject]
                Resource: [*uploads, *files]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !GetAtt RejectedEventsQueue.Arn
              - Effect: Allow
                Action: [events:PutEvents]
                Resource: !GetAtt EventBus.Arn
              - Effect: Allow
                Action: [ssm:GetParameter]
                Resource: *secrets

  # ---- receipts: SES and End User Messaging -> topic -> queue -> function

  EmailConfigurationSet:
    Type: AWS::SES::ConfigurationSet
    Condition: HasSesReceipts
    Properties:
      Name: !Ref AWS::StackName
      # This overrides the account's setting, under which SES would drop a login code for anyone who has ever
      # complained. Tidings keeps its own list of complaints, which stops all but security mail.
      # https://docs.aws.amazon.com/ses/latest/dg/sending-email-suppression-list.html
      SuppressionOptions: {SuppressedReasons: [BOUNCE]}

  EmailEvents:
    Type: AWS::SES::ConfigurationSetEventDestination
    Condition: HasSesReceipts
    DependsOn: ReceiptsTopicPolicy
    Properties:
      ConfigurationSetName: !Ref EmailConfigurationSet
      EventDestination:
        Enabled: true
        MatchingEventTypes: [delivery, bounce, complaint, reject]
        SnsDestination: {TopicARN: !Ref ReceiptsTopic}

  SmsConfigurationSet:
    Type: AWS::SMSVOICE::ConfigurationSet
    Condition: HasSmsReceipts
    DependsOn: ReceiptsTopicPolicy
    Properties:
      ConfigurationSetName: !Ref AWS::StackName
      EventDestinations:
        - EventDestinationName: receipts
          Enabled: true
          MatchingEventTypes: [TEXT_ALL]
          SnsDestination: {TopicArn: !Ref ReceiptsTopic}

  ReceiptsTopic:
    Type: AWS::SNS::Topic

  ReceiptsTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref ReceiptsTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: [ses.amazonaws.com, sms-voice.amazonaws.com]}
            Action: sns:Publish
            Resource: !Ref ReceiptsTopic
            Condition: {StringEquals: {"aws:SourceAccount": !Ref AWS::AccountId}}

  ReceiptsSubscription:
    Type: AWS::SNS::Subscription
    DependsOn: ReceiptsQueuePolicy
    Properties:
      TopicArn: !Ref ReceiptsTopic
      Protocol: sqs
      Endpoint: !GetAtt ReceiptsQueue.Arn
      RawMessageDelivery: true

  ReceiptsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-receipts
      VisibilityTimeout: 180
      MessageRetentionPeriod: 345600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt ReceiptsDeadLetterQueue.Arn, maxReceiveCount: 8}

  ReceiptsDeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-unread-receipts
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  ReceiptsQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref ReceiptsQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: sns.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt ReceiptsQueue.Arn
            Condition: {ArnEquals: {"aws:SourceArn": !Ref ReceiptsTopic}}

  ReceiptsFunction:
    Type: AWS::Serverless::Function
    Metadata: *one-file
    Properties:
      CodeUri: functions/receipts
      MemorySize: 1769
      Timeout: 30
      Role: !GetAtt ReceiptsRole.Arn
      Events:
        Receipts:
          Type: SQS
          Properties:
            Queue: !GetAtt ReceiptsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref BackgroundConcurrency}

  ReceiptsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda-may-assume
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: trigger
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt ReceiptsQueue.Arn
        - PolicyName: code
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate, dynamodb:UpdateItem, dynamodb:BatchWriteItem]
                Resource: *table
              - *send-to-lanes-and-work
              - *no-other-stacks-lanes

  # ---- bus

  EventBus:
    Type: AWS::Events::EventBus
    Properties:
      Name: !Ref AWS::StackName

  RejectedEventsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-rejected-events
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  RejectedEventsQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref RejectedEventsQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt RejectedEventsQueue.Arn
            Condition: {ArnEquals: {"aws:SourceArn": !GetAtt BusFunctionRequested.Arn}}

  # An event is kept whichever way it fails: refused by the handler, crashing it, or never reaching it.
  BusFunction:
    Type: AWS::Serverless::Function
    Metadata: *one-file
    Properties:
      CodeUri: functions/bus
      Timeout: 30
      Role: !GetAtt BusRole.Arn
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt RejectedEventsQueue.Arn}
      Events:
        Requested:
          Type: EventBridgeRule
          Properties:
            EventBusName: !Ref EventBus
            Pattern: {detail-type: [Notification Requested]}
            DeadLetterConfig: {Arn: !GetAtt RejectedEventsQueue.Arn}

  BusRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda-may-assume
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: code
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate, dynamodb:UpdateItem]
                Resource: *table
              - *read-uploads
              - *see-what-is-missing
              - *store-files
              - *use-the-hashing-key
              - *send-to-lanes-and-work
              - *no-other-stacks-lanes
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !GetAtt RejectedEventsQueue.Arn

  # ---- Alarms and the dashboard

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  Alarms:
    Type: AWS::CloudFormation::Stack
    DependsOn: SchedulerFunctionEachMinute # SAM's name for the schedule, whose silence rings an alarm
    Properties:
      TemplateURL: stack/alarms.yaml
      Parameters:
        Stack: !Ref AWS::StackName
        AlarmTopic: !Ref AlarmTopic
        RunbookUrl: !Ref RunbookUrl
        MetricMathAlarms: !Ref MetricMathAlarms
        HttpApi: !Ref HttpApi
        DeadLetterQueue: !GetAtt DeadLetterQueue.QueueName
        RejectedEventsQueue: !GetAtt RejectedEventsQueue.QueueName
        ReceiptsDeadLetterQueue: !GetAtt ReceiptsDeadLetterQueue.QueueName

  Graphs:
    Type: AWS::CloudFormation::Stack
    Condition: HasDashboard
    Properties:
      TemplateURL: stack/dashboard.yaml
      Parameters: {Stack: !Ref AWS::StackName, HttpApi: !Ref HttpApi, Table: *table-name, Logs: !Ref Logs}

Outputs:
  ApiUrl:
    Description: The value for TIDINGS_URL. It works with or without a custom domain.
    Value: !GetAtt HttpApi.ApiEndpoint
  ConsoleUrl:
    Description: The console. It asks for an API key.
    Value: !If [UsesDomain, !Sub "https://${DomainName}/console", !Sub "${HttpApi.ApiEndpoint}/console"]
  DomainTarget:
    Condition: HasDomain
    Description: Where the DNS record of DomainName must point.
    Value: !GetAtt HttpDomain.Outputs.Target
  SocketDomainTarget:
    Condition: HasDomain
    Description: Where the DNS record of live.{DomainName} must point.
    Value: !GetAtt SocketDomain.Outputs.Target
  StoredFormat:
    Description: The format of the items that this version writes. A version with a lower one cannot read them.
    Value: "2"
  TableName:
    Description: The table. It outlives the stack.
    Value: *table-name
  BucketName:
    Description: The bucket of attachments. It outlives the stack.
    Value: !Ref Files
  AlarmTopic:
    Description: Subscribe your pager to this topic.
    Value: !Ref AlarmTopic
  EventBus:
    Description: Takes "Notification Requested" events, and carries status events.
    Value: !Ref EventBus
  ReceiptsTopic:
    Description: Where SES and End User Messaging report what became of a message.
    Value: !Ref ReceiptsTopic
  DeadLetterQueue:
    Description: The queue of deliveries that need an operator.
    Value: !Ref DeadLetterQueue
