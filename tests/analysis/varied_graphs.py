"""Each builder makes a graph with TensorFlow, and returns the output or outputs that must lead."""


def dense(tf, x, units, activation=None):
    y = tf.matmul(x, tf.Variable(tf.ones([int(x.shape[-1]), units]) / 10)) + tf.Variable(tf.zeros([units]))
    return activation(y) if activation else y


def conv(tf, x, given, made, stride=1, padding="SAME"):
    return tf.nn.conv2d(x, tf.Variable(tf.ones([3, 3, given, made]) / 10), [1, stride, stride, 1], padding)


def train(tf, loss):
    tf.train.AdamOptimizer().minimize(tf.reduce_mean(loss))


def no_shapes_at_all(tf):
    x, labels = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    flat = tf.reshape(conv(tf, conv(tf, x / 255 - 0.5, 4, 2, 4), 2, 2, 2), [-1, 200])
    logits = dense(tf, tf.nn.dropout(flat, keep_prob=tf.placeholder(tf.float32)), 5)
    train(tf, tf.nn.softmax_cross_entropy_with_logits_v2(labels, logits))
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), tf.argmax(labels, 1)), tf.float32))
    return tf.nn.softmax(logits)


def flattening_after_dropout(tf):
    x = tf.nn.dropout(tf.placeholder(tf.float32, [None, None, None, 1]), keep_prob=tf.placeholder(tf.float32))
    return dense(tf, tf.reshape(conv(tf, x, 1, 2, 4), [-1, 98]), 3)


def two_towers(tf):
    table = tf.Variable(tf.ones([9, 4]))
    first, second = (tf.reduce_mean(tf.gather(table, tf.placeholder(tf.int32, [None, None])), 1) for _ in range(2))
    logits = dense(tf, tf.concat([first, second, tf.placeholder(tf.float32, [5, 2])], 1), 1)
    train(tf, tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.placeholder(tf.float32), logits=logits))
    return tf.sigmoid(logits)


def regression_with_a_penalty(tf):
    weights = tf.Variable(tf.ones([3, 1]))
    y = tf.placeholder(tf.float32, [None, 3]) @ weights + tf.Variable(0.0)
    error = y - tf.placeholder(tf.float32, [None, 1])
    tf.sqrt(tf.reduce_mean(tf.square(error)))
    train(tf, tf.reduce_mean(tf.abs(error)) + 0.1 * tf.reduce_sum(tf.square(weights)))
    return y


def variational_autoencoder(tf):
    x = tf.placeholder(tf.float32, [None, 6])
    hidden = dense(tf, x, 4, tf.nn.relu)
    mean, spread = dense(tf, hidden, 2), dense(tf, hidden, 2)
    code = mean + tf.exp(spread) * tf.random_normal(tf.shape(mean))
    copy = dense(tf, dense(tf, code, 4, tf.nn.relu), 6, tf.sigmoid)
    train(tf, tf.reduce_sum(tf.square(copy - x), 1) + tf.reduce_sum(tf.square(mean) + tf.exp(spread) - spread, 1))
    return copy


def actor_and_critic(tf):
    hidden = dense(tf, tf.placeholder(tf.float32, [None, 4]), 8, tf.nn.relu)
    policy, value = dense(tf, hidden, 3, tf.nn.softmax), dense(tf, hidden, 1)
    advantage = tf.placeholder(tf.float32, [None, 1]) - value
    taken = tf.reduce_sum(tf.log(policy) * tf.placeholder(tf.float32, [None, 3]), 1, keepdims=True)
    entropy = -tf.reduce_sum(policy * tf.log(policy), 1, keepdims=True)
    train(tf, tf.square(advantage) - taken * tf.stop_gradient(advantage) - 0.01 * entropy)
    return [policy, value]


def batch_fixed_by_a_state(tf):
    x = tf.placeholder(tf.float32, [None, None, 3])
    state = tf.zeros([6, 4])
    for step in tf.unstack(x, 7, axis=1):
        state = dense(tf, tf.concat([step, state], 1), 4, tf.tanh)
    return dense(tf, state, 2)


def large_windows(tf):
    x = tf.placeholder(tf.float32, [None, None, 3])
    return tf.nn.avg_pool(conv(tf, x[None], 3, 2, 2, "VALID"), [1, 30, 30, 1], [1, 1, 1, 1], "VALID")


def ids_with_no_shape(tf):
    ids, labels = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    mean = tf.reduce_mean(tf.nn.embedding_lookup(tf.Variable(tf.ones([9, 4])), ids), 1)
    logits = tf.matmul(mean, tf.Variable(tf.ones([4, 3])))
    train(tf, tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    return logits


def images_in_records(tf):
    wanted = {"image": tf.FixedLenFeature([], tf.string), "size": tf.FixedLenFeature([2], tf.float32)}
    parsed = tf.parse_example(tf.placeholder(tf.string, [None]), wanted | {"tags": tf.VarLenFeature(tf.int64)})
    images = tf.map_fn(lambda each: tf.reshape(tf.image.decode_jpeg(each, 3), [300]), parsed["image"], tf.uint8)
    return dense(tf, tf.concat([tf.cast(images, tf.float32), parsed["size"]], 1), 2, tf.nn.softmax)


def raw_bytes_in_a_function(tf):
    @tf.function
    def parse(record):
        raw = tf.parse_single_example(record, {"raw": tf.FixedLenFeature([], tf.string)})["raw"]
        return tf.reshape(tf.decode_raw(raw, tf.float32), [1, 30])

    return dense(tf, parse(tf.placeholder(tf.string, [])), 2)


def sequence_records(tf):
    steps = {"step": tf.FixedLenSequenceFeature([3], tf.float32)}
    context = {"length": tf.FixedLenFeature([], tf.int64)}
    return dense(tf, tf.parse_single_sequence_example(tf.placeholder(tf.string), context, steps)[1]["step"], 2)


def lines_of_csv(tf):
    columns = tf.decode_csv(tf.placeholder(tf.string, [2]), [tf.constant([], tf.float32)] * 3, field_delim=";")
    return dense(tf, tf.stack(columns, 1), 1, tf.sigmoid)


def image_in_base64(tf):
    image = tf.image.decode_png(tf.decode_base64(tf.placeholder(tf.string, [1])[0]), 1)
    return conv(tf, tf.image.resize_bilinear(image[None], [8, 8]), 1, 2)


def sound(tf):
    samples = tf.audio.decode_wav(tf.placeholder(tf.string, []), desired_channels=1).audio
    return dense(tf, tf.reshape(samples, [-1, 160]), 2)


def queue_that_the_user_fills(tf):
    queue = tf.FIFOQueue(9, [tf.float32, tf.int32], [[3], []])
    queue.enqueue([tf.placeholder(tf.float32, [3]), tf.placeholder(tf.int32, [])])
    x, labels = queue.dequeue_many(tf.placeholder(tf.int32))
    logits = dense(tf, x, 2)
    train(tf, tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    return logits


def traced_function(tf):
    weights = tf.raw_ops.ReadVariableOp(resource=tf.placeholder(tf.resource, []), dtype=tf.float32)
    return tf.nn.relu(tf.matmul(tf.placeholder(tf.float32, [None, 3]), weights))


def loop_with_spare_results(tf):
    x, weights = tf.placeholder(tf.float32, [None, 4]), tf.Variable(tf.ones([4, 4]))

    def step(count, state, total):
        tf.sigmoid(state)
        return count + 1, tf.cond(count < 1, lambda: tf.tanh(state @ weights), lambda: state), total + state

    return dense(tf, tf.while_loop(lambda count, *_: count < 3, step, [0, x, x])[1], 2)


def heads_at_three_depths(tf):
    x, heads = tf.placeholder(tf.float32, [1, 8, 8, 2]), []
    for _ in range(3):
        x = tf.nn.relu(conv(tf, x, 2, 2))
        box, score = tf.split(conv(tf, x, 2, 2), 2, 3)
        heads.append(tf.concat([tf.exp(box), tf.sigmoid(score)], 3))
    return heads


def moving_averages(tf):
    x = conv(tf, tf.placeholder(tf.float32, [2, 4, 4, 1]), 1, 2)
    shallow = tf.tanh(conv(tf, x, 2, 1))
    y, mean, variance = tf.nn.fused_batch_norm(conv(tf, conv(tf, x, 2, 2), 2, 2), tf.ones([2]), tf.zeros([2]))
    first, second = tf.Variable(tf.zeros([2])), tf.Variable(tf.zeros([2]))
    tf.assign_sub(first, (first - mean) * 0.1)
    tf.assign(second, second * 0.9 + variance * 0.1)
    return [y, shallow]


def action_kept_in_a_variable(tf):
    hidden = dense(tf, tf.placeholder(tf.float32, [1, 3]), 4, tf.nn.relu)
    action = dense(tf, hidden, 1, tf.tanh)
    tf.assign(tf.Variable(tf.zeros([1, 1])), action)
    return action


def autoencoder(tf):
    x = tf.placeholder(tf.float32, [None, 6])
    copy = dense(tf, dense(tf, dense(tf, x, 4, tf.nn.relu), 2), 6, tf.sigmoid)
    train(tf, tf.square(copy - x))
    return copy


def q_learner_with_a_target(tf):
    def network():
        return dense(tf, dense(tf, tf.placeholder(tf.float32, [None, 4]), 8, tf.nn.relu), 2)

    target, values = network(), network()
    goal = tf.stop_gradient(tf.placeholder(tf.float32, [None]) + 0.9 * tf.reduce_max(target, 1))
    chosen = tf.reduce_sum(values * tf.one_hot(tf.placeholder(tf.int32, [None]), 2), 1)
    train(tf, tf.squared_difference(chosen, goal))
    return values


def gan(tf):
    fake = dense(tf, dense(tf, tf.placeholder(tf.float32, [None, 2]), 4, tf.nn.relu), 6, tf.tanh)
    first, second = tf.Variable(tf.ones([6, 3])), tf.Variable(tf.ones([3, 1]))
    real, made = (
        tf.sigmoid(tf.nn.relu(each @ first) @ second) for each in (tf.placeholder(tf.float32, [None, 6]), fake)
    )
    train(tf, -tf.log(real) - tf.log(1 - made))
    train(tf, -tf.log(made))
    return fake


BUILDERS = [
    no_shapes_at_all,
    flattening_after_dropout,
    two_towers,
    regression_with_a_penalty,
    variational_autoencoder,
    actor_and_critic,
    batch_fixed_by_a_state,
    large_windows,
    ids_with_no_shape,
    images_in_records,
    raw_bytes_in_a_function,
    sequence_records,
    lines_of_csv,
    image_in_base64,
    sound,
    queue_that_the_user_fills,
    traced_function,
    loop_with_spare_results,
    heads_at_three_depths,
    moving_averages,
    action_kept_in_a_variable,
    autoencoder,
    q_learner_with_a_target,
    gan,
]
