# The part of /openapi.json that the route table doesn't know: see openapi.go.
openapi: 3.1.0
info:
  title: edge
  version: "1"
  description: >-
    Every table of a pipeline is a store, and any instance answers for all of it.
    Numbers have all their digits, so read them with a parser that keeps 64-bit integers.
  license: {name: Apache-2.0, identifier: Apache-2.0}
# The last choice is for an instance that runs without tokens.
security: [{bearer: []}, {apiKey: []}, {}]

paths:
  /:
    get:
      operationId: getConsole
      responses:
        "200":
          description: The page.
          content:
            text/html: {schema: {type: string}}
  /console/{file}:
    get:
      operationId: getConsoleFile
      responses:
        "200":
          description: A script, a style sheet or an image.
          content:
            "*/*": {schema: {type: string}}
  /openapi.json:
    get:
      operationId: describeAPI
      responses:
        "200":
          description: An OpenAPI 3.1 document.
          content:
            application/json: {schema: {type: object, required: [openapi, paths]}}
  /healthz:
    get:
      operationId: checkHealth
      responses: &probe
        "200":
          description: It is.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {type: string}}}
  /readyz:
    get: {operationId: checkReadiness, responses: *probe}
  /metrics:
    get:
      operationId: getMetrics
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain: {schema: {type: string}}
  /stores:
    get:
      operationId: listStores
      responses:
        "200":
          description: The stores that the caller may read.
          content:
            application/json:
              schema:
                type: object
                required: [stores]
                properties:
                  stores: {type: array, items: {$ref: "#/components/schemas/Store"}}
  /stores/{store}:
    get:
      operationId: getStore
      responses:
        "200":
          description: The store.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Store"}}
  /stores/{store}/key/{key}:
    get:
      operationId: getKey
      responses: &key
        "200":
          description: The row of a plain store, or a page of a key's windows, oldest first.
          headers: &stale
            Edge-Stale: {$ref: "#/components/headers/Edge-Stale"}
            Edge-Lag: {$ref: "#/components/headers/Edge-Lag"}
            Edge-Lag-Missing: {$ref: "#/components/headers/Edge-Lag-Missing"}
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Row"}, {$ref: "#/components/schemas/Page"}]
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Row"}}
            text/csv: {schema: {type: string}}
            application/vnd.apache.parquet: {}
        "307":
          description: Another instance owns the key.
          headers:
            Location: {required: true, schema: {type: string}}
    delete:
      operationId: eraseKey
      responses: &erased
        "200":
          description: The key is gone. It may have had no rows.
          content:
            application/json:
              schema:
                type: object
                required: [store, key, rows]
                properties: {store: {type: string}, key: {type: string}, rows: {$ref: "#/components/schemas/Count"}}
  /stores/{store}/key:
    get: {operationId: getKeyByQuery, x-parameters: {key: oneKey}, responses: *key}
    delete: {operationId: eraseKeyByQuery, x-parameters: {key: oneKey}, responses: *erased}
  /stores/{store}/owner:
    get:
      operationId: getKeyOwner
      x-parameters: {key: oneKey}
      responses:
        "200":
          description: Where the key's rows are, or would be.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Placement"}}
  /stores/{store}/rows:
    get:
      operationId: listRows
      responses:
        "200":
          description: >-
            Rows by window start, then key. JSON is one page. The other forms stream
            every row, and end in a broken connection if a partition is lost.
          headers: *stale
          content:
            application/json: {schema: {$ref: "#/components/schemas/Page"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Row"}}
            text/csv: {schema: {type: string}}
            application/vnd.apache.parquet: {}
  /stores/{store}/count:
    get:
      operationId: countRows
      responses: &count
        "200":
          description: The exact number.
          headers: *stale
          content:
            application/json:
              schema: {type: object, required: [count], properties: {count: {$ref: "#/components/schemas/Count"}}}
  /stores/{store}/watch:
    get:
      operationId: watchRows
      x-parameters: {after: eventID}
      responses:
        "200":
          description: >-
            The events reset (forget all rows), row, delete, ready (the rows so far
            are the whole store) and end (connect again). Their data is JSON.
          content:
            text/event-stream: {schema: {type: string}}
  /streams/{name}/watch:
    get:
      operationId: watchRecords
      x-parameters: {after: eventID}
      responses:
        "200":
          description: >-
            The events record, ready (caught up), reset (records after the position
            are no longer in the topic) and end (connect again). Their data is JSON.
          content:
            text/event-stream: {schema: {type: string}}
  /pipeline:
    get:
      operationId: getPipeline
      responses:
        "200":
          description: The nodes that the caller may read, each after its inputs.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Pipeline"}}
  /status:
    get:
      operationId: getStatus
      responses:
        "200":
          description: The cluster, as far as it answers.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
  /rejected:
    get:
      operationId: listRejected
      x-parameters: {limit: rejectedLimit}
      responses:
        "200":
          description: The records, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [rejected, searched]
                properties:
                  rejected: {type: array, items: {$ref: "#/components/schemas/Rejection"}}
                  searched: {$ref: "#/components/schemas/Count"}
                  truncated: {type: boolean, description: Older records were left out to keep the answer within 32 MiB.}
  /sql:
    post:
      operationId: runSQL
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [query]
              additionalProperties: false
              properties:
                query: {type: string, description: One SELECT in SQLite's dialect.}
                params: {type: array, items: {}, description: "A value for each ?, in order."}
          text/plain: {schema: {type: string, description: The bare statement.}}
      responses: &result
        "200":
          description: The whole result.
          headers:
            Edge-Lag: {$ref: "#/components/headers/Edge-Lag"}
            Edge-Stale: {$ref: "#/components/headers/Edge-Stale"}
            Edge-Warning: {description: One of the warnings of an answer that is not JSON., schema: {type: string}}
          content:
            text/csv: {schema: {type: string}}
            application/x-ndjson: {schema: {type: object}}
            application/vnd.apache.parquet: {}
            application/json:
              schema:
                type: object
                required: [columns, rows]
                properties:
                  columns: {$ref: "#/components/schemas/Texts"}
                  rows: {type: array, items: {type: array, items: {type: [string, number, "null"]}}}
                  warnings: {$ref: "#/components/schemas/Texts"}
    get: {operationId: runSQLInURL, responses: *result}
  /topics/{topic}:
    post:
      operationId: appendRecords
      x-parameters: {key: keyExpression}
      requestBody:
        required: true
        description: JSON lines, a JSON array, CSV, TSV or a dump by kcat -J, gzipped or not.
        content:
          application/json: {schema: {type: array, items: {}}}
          application/x-ndjson: {schema: {}}
          text/csv: {schema: {type: string}}
          application/octet-stream: {}
      responses:
        "200":
          description: Kafka holds all the records.
          content:
            application/json:
              schema:
                type: object
                required: [accepted]
                properties:
                  accepted: {$ref: "#/components/schemas/Count"}
                  offsets: {type: array, items: {type: string}, description: "The last record in each partition, as after_offset takes it."}
                  warnings: {$ref: "#/components/schemas/Texts"}
  /pipeline/plan:
    post:
      operationId: previewEdit
      description: What `edge plan` calls. The form of its body and of its answer may change.
      responses:
        "200":
          description: An action for each node.

  /snapshots:
    post:
      operationId: takeSnapshots
      responses:
        "200":
          description: All are stored.
          content:
            application/json:
              schema: {type: object, required: [partitions], properties: {partitions: {$ref: "#/components/schemas/Count"}}}

  /api/v1/kv/{store}:
    get:
      operationId: kiqrRange
      tags: [KIQR]
      x-parameters: {from: kiqrFromKey, to: kiqrToKey}
      responses:
        "200":
          description: The values by their keys, both in Base64.
          headers: *stale
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: {type: object, additionalProperties: {$ref: "#/components/schemas/Base64"}}
  /api/v1/kv/{store}/count:
    get:
      operationId: kiqrCount
      tags: [KIQR]
      x-parameters: {keySerde: unusedKeySerde, valueSerde: unusedValueSerde}
      responses: *count
  /api/v1/kv/{store}/values/{key}:
    get:
      operationId: kiqrValue
      tags: [KIQR]
      x-parameters: {path.key: kiqrKey}
      responses:
        "200":
          description: The value.
          headers: *stale
          content:
            application/json:
              schema: {type: object, required: [value], properties: {value: {$ref: "#/components/schemas/Base64"}}}
  /api/v1/window/{store}/{key}:
    get:
      operationId: kiqrWindows
      tags: [KIQR]
      x-parameters: {path.key: kiqrKey, from: kiqrFrom, to: kiqrTo}
      responses:
        "200":
          description: The values by their windows' starts, in epoch milliseconds.
          headers: *stale
          content:
            application/json:
              schema:
                type: object
                required: [values]
                properties:
                  values: {type: object, additionalProperties: {$ref: "#/components/schemas/Base64"}}
  /api/v1/session/{store}/{key}:
    get:
      operationId: kiqrSessions
      tags: [KIQR]
      x-parameters: {path.key: kiqrKey}
      responses:
        "200":
          description: The sessions, oldest first.
          headers: *stale
          content:
            application/json:
              schema:
                type: object
                required: [values]
                properties:
                  values:
                    type: array
                    items:
                      type: object
                      required: [startMs, endMs, value]
                      properties:
                        startMs: {type: integer, format: int64}
                        endMs: {type: integer, format: int64}
                        value: {$ref: "#/components/schemas/Base64"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: X-Api-Key}

  headers:
    Edge-Stale:
      description: With stale=true, how many seconds the answer may be behind.
      schema: {type: number}
    Edge-Lag:
      description: How many records the pipeline has yet to process. Every answer of an instance that has Kafka carries it.
      schema: {type: integer, format: int64}
    Edge-Lag-Missing:
      description: How many partitions have no running owner, so that Edge-Lag may be too low.
      schema: {type: integer}

  responses:
    Problem:
      description: An error, whose detail says what to do. A 503 is worth another try.
      headers:
        Retry-After: {description: "Seconds, with a 503.", schema: {type: integer}}
      content:
        application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}

  parameters:
    path.store: {name: store, in: path, required: true, schema: &text {type: string}, description: A table's name.}
    path.name: {name: name, in: path, required: true, schema: *text, description: A stream's name.}
    path.file: {name: file, in: path, required: true, schema: *text, description: A name that the console's page gives.}
    path.topic: {name: topic, in: path, required: true, schema: *text, description: A source topic.}
    path.key: {name: key, in: path, required: true, schema: *text, description: "The key, percent-encoded."}
    fresh: {name: fresh, in: query, schema: {type: boolean}, description: First wait until all that the source topics hold is reflected.}
    timeout: {name: timeout, in: query, schema: {type: string, default: 30s}, description: How long fresh and after_offset wait before a 504.}
    after_offset: {name: after_offset, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: "First wait until these records, each TOPIC:PARTITION:OFFSET, are reflected."}
    max_lag: {name: max_lag, in: query, schema: {type: integer, minimum: 0}, description: Answer 503 if more records than this are yet to be processed.}
    format: {name: format, in: query, schema: {type: string, enum: [json, ndjson, csv, parquet]}, description: The form of the answer. It overrides Accept.}
    times: {name: times, in: query, schema: {type: string, enum: [rfc3339, epoch_ms], default: rfc3339}, description: How a window's bounds are written.}
    fill: {name: fill, in: query, schema: {type: boolean}, description: "Add one key's empty tumbling windows between from and to, 10,000 at most."}
    start: {name: start, in: query, schema: {type: string, enum: [earliest, latest], default: latest}, description: Where a watch that doesn't resume begins.}
    access_token: {name: access_token, in: query, schema: *text, description: "The token, for a client that can send no header."}
    original: {name: original, in: query, schema: {type: boolean}, description: Add each source record that its topic still holds.}
    query: {name: query, in: query, required: true, schema: *text, description: One SELECT in SQLite's dialect.}
    params: {name: params, in: query, schema: *text, description: "A JSON list with a value for each ?, in order."}
    stale: {name: stale, in: query, schema: {type: boolean}, description: "Let a standby, a copy that is catching up, or a store that is being backfilled answer."}
    route: {name: route, in: query, schema: {type: string, enum: [redirect, proxy]}, description: How a key query reaches its owner. Other routes ignore it.}
    from: {name: from, in: query, schema: *text, description: "The earliest window start: RFC 3339, epoch milliseconds, now, or relative as in -15m."}
    to: {name: to, in: query, schema: *text, description: "The latest window start, written as from is."}
    key: {name: key, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: Only these keys.}
    oneKey: {name: key, in: query, schema: *text, allowEmptyValue: true, description: The key. Give this or part.}
    part: {name: part, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: "The parts of one composite key or, where many rows are asked for, the first parts of all keys wanted."}
    from_key: {name: from_key, in: query, schema: *text, description: "The least key, by its bytes."}
    to_key: {name: to_key, in: query, schema: *text, description: "The greatest key, by its bytes."}
    where: {name: where, in: query, style: form, explode: true, schema: {type: object, additionalProperties: *text}, example: {where.country: DE}, description: "Parameters of the form where.FIELD=VALUE: only rows in which each such field has that value. It scans unless the table has an index on one of them."}
    prefix: {name: prefix, in: query, schema: *text, description: Only keys that begin so.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1}, description: "The most rows: by default 1,000 in a page, and all in a stream."}
    after: {name: after, in: query, schema: *text, description: The previous page's next.}
    eventID: {name: after, in: query, schema: *text, description: "The last event's id, to resume from. The header Last-Event-ID does the same."}
    rollup: {name: rollup, in: query, schema: *text, description: "Merge tumbling windows into ones of this size, such as 1d, or into one with all. Rows of different keys are merged too."}
    time_zone: {name: time_zone, in: query, schema: *text, description: The IANA zone that aligns a rollup.}
    node: {name: node, in: query, schema: *text, description: Only those of this node.}
    reason: {name: reason, in: query, schema: {$ref: "#/components/schemas/Reason"}, description: Only those with this reason.}
    rejectedLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}, description: The most records.}
    keyExpression: {name: key, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: An expression for each part of the records' keys.}
    long_numbers: {name: long_numbers, in: query, schema: {type: string, enum: [real, text], default: real}, description: What SQL sees of a number that has more digits than a REAL.}
    keySerde: {name: keySerde, in: query, required: true, schema: &serde {$ref: "#/components/schemas/Serde"}, description: How keys are written.}
    valueSerde: {name: valueSerde, in: query, required: true, schema: *serde, description: How values are written.}
    unusedKeySerde: {name: keySerde, in: query, schema: *text, description: Ignored.}
    unusedValueSerde: {name: valueSerde, in: query, schema: *text, description: Ignored.}
    kiqrKey: {name: key, in: path, required: true, schema: &base64 {$ref: "#/components/schemas/Base64"}, description: The key's bytes. Its slashes need no escape.}
    kiqrFromKey: {name: from, in: query, schema: *base64, description: "The least key, by the serde's bytes."}
    kiqrToKey: {name: to, in: query, schema: *base64, description: "The greatest key, by the serde's bytes."}
    kiqrFrom: {name: from, in: query, required: true, schema: {type: integer, format: int64}, description: "The earliest window start, in epoch milliseconds."}
    kiqrTo: {name: to, in: query, required: true, schema: {type: integer, format: int64}, description: "The latest window start, in epoch milliseconds."}

  schemas:
    Count: {type: integer, format: int64, minimum: 0}
    Texts: {type: array, items: *text}
    Time: {type: string, format: date-time}
    Base64: {type: string, pattern: "^[A-Za-z0-9+/]*={0,2}$"}
    Reason: {type: string, enum: [malformed, invalid, late, future]}
    Serde:
      type: string
      enum:
        - org.apache.kafka.common.serialization.Serdes$StringSerde
        - org.apache.kafka.common.serialization.Serdes$LongSerde
        - org.apache.kafka.common.serialization.Serdes$IntegerSerde
        - org.apache.kafka.common.serialization.Serdes$DoubleSerde
        - org.apache.kafka.common.serialization.Serdes$ByteArraySerde
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: *text
        status: {type: integer}
        detail: *text
        code: {type: string, description: "Tells errors of one status apart, such as no_row, unknown_store, lagging and backfilling."}
        backfill: &backfill {$ref: "#/components/schemas/Backfill"}
    Backfill:
      type: object
      required: [node, read, total, seconds_left, rebuild]
      properties:
        node: *text
        read: {$ref: "#/components/schemas/Count"}
        total: {$ref: "#/components/schemas/Count"}
        seconds_left: {type: [integer, "null"]}
        rebuild: {type: boolean, description: The node serves its old rows meanwhile.}
        problem: {type: string, description: Why it can't go on.}
    Pipeline:
      type: object
      required: [name, nodes]
      properties:
        name: *text
        nodes:
          type: array
          items:
            type: object
            required: [name, kind, from, key_fields, steps]
            properties:
              name: *text
              kind: {type: string, enum: [stream, table]}
              topic: {type: string, description: The topic that it reads.}
              from: &texts {$ref: "#/components/schemas/Texts"}
              joins: {type: string, description: The node that it joins.}
              to: {type: string, description: The topic that it writes.}
              key_fields: *texts
              window: *text
              grace_ms: {$ref: "#/components/schemas/Count"}
              closes_after_ms: {type: integer, format: int64, description: A window closes when the watermark reaches its end plus this.}
              steps:
                type: array
                description: For people to read. Empty unless the caller may read every node upstream.
                items: {type: object, required: [step, text], properties: {step: *text, text: *text}}
    Row:
      type: object
      required: [key, value]
      properties:
        key: *text
        key_base64: {type: string, description: The exact bytes of a key that is not UTF-8.}
        value: {type: &any [object, array, string, number, boolean, "null"], description: A window's row has window_start and window_end among its fields.}
    Page:
      type: object
      required: [rows, next]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
        next: {type: [string, "null"], description: "Pass it as after, until it is null."}
    Store:
      type: object
      required: [name, window, fields]
      properties:
        name: *text
        window: {type: [string, "null"]}
        fields: {type: [array, "null"], items: *text, description: Null if they vary by row.}
        global: {type: boolean}
        rollup: {type: boolean, description: Whether its windows can be merged.}
        since: &time {$ref: "#/components/schemas/Time"}
        aggregates_since: &times {type: object, additionalProperties: *time}
        complete_since: *time
        backfill: *backfill
        partitions: {type: array, items: {$ref: "#/components/schemas/Placement"}}
    Placement:
      type: object
      required: [partition, owner]
      properties: {partition: &number {$ref: "#/components/schemas/Count"}, owner: *text, standbys: *texts}
    Rejection:
      type: object
      required: [node, reason]
      additionalProperties: true
      properties:
        topic: *text
        partition: {type: integer}
        offset: {type: integer, format: int64}
        node: *text
        reason: {$ref: "#/components/schemas/Reason"}
        message: *text
        key: {type: *any}
        value: {type: *any}
        original: {type: object, description: "The source record as kcat -J prints it, which POST /topics takes."}
        withheld: {type: boolean, description: The caller may not see the record's content.}
    Status:
      type: object
      required: [name, complete, generation, lag, instances, partitions, nodes]
      properties:
        name: *text
        complete: {type: boolean, description: "Every partition runs and has reported. If not, lag and counts may be too low."}
        generation: {type: integer}
        lag: *number
        instances:
          type: array
          items:
            type: object
            required: [url, reachable]
            properties: {url: *text, reachable: {type: boolean}, error: *text}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        backfills: {type: array, items: *backfill}
        idle_topics: *texts
    Partition:
      type: object
      required: [partition, owner, state, lag, restore, snapshot]
      properties:
        partition: *number
        owner: {type: string, description: "An instance's URL, or empty."}
        state: {type: string, enum: [running, restoring, disconnected, stopped]}
        error: *text
        lag: &lag {type: [integer, "null"], format: int64}
        restore: &restore {$ref: "#/components/schemas/Restore"}
        snapshot:
          type: [object, "null"]
          properties: {time: *time, age_seconds: {type: number}, offset: {type: integer, format: int64}, failures: *number, error: *text}
        checkpoint: *number
        committed: *time
        reopens: *number
        bytes: *number
        standbys:
          type: array
          items:
            type: object
            required: [url, state]
            properties: {url: *text, state: *text, error: *text, lag: *lag, restore: *restore}
    Restore:
      type: object
      required: [replayed]
      properties:
        from: {type: string, enum: [disk, snapshot, changelog, empty]}
        replayed: *number
        done: *number
        total: *number
    Node:
      type: object
      required: [name, watermark, read, passed, skipped, rejected]
      properties:
        name: *text
        watermark: {type: [string, "null"]}
        expired_until: {type: string, description: "With `retain`, windows that closed by then may have been deleted."}
        held_by:
          type: object
          properties: {topic: *text, partition: *number}
        read: *number
        passed: *number
        skipped: *number
        filtered: *number
        null_key: *number
        null_value: *number
        unmatched: *number
        over_limit: *number
        expired: *number
        rejected: *number
        malformed: *number
        invalid: *number
        late: *number
        future: *number
        since: *time
        aggregates_since: *times
        complete_since: *time
