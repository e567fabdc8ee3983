#include "api/config.h"

#include <limits.h>
#include <string.h>

#include "media/playlist.h"

/* A key is named after its member of ps_config. */
#define KEY(member) #member, offsetof(ps_config, member)
#define INTEGER(low, high) PS_KEY_INTEGER, low, high, NULL
#define REAL(low, high) PS_KEY_REAL, low, high, NULL
#define CHOICE(choices) PS_KEY_CHOICE, 0, 0, choices
#define SWITCH PS_KEY_SWITCH, 0, 0, "no|yes|false|true|off|on|0|1"
#define TEXT PS_KEY_TEXT, 0, 0, NULL
#define LIST PS_KEY_LIST, 0, 0, NULL

static const ps_key keys[] = {
    {KEY(cpu.isa), CHOICE("c|neon|dotprod|avx2|avx512|auto"), "auto",
     "The highest instruction set to use."},
    {KEY(cpu.threads), INTEGER(0, 32), "0",
     "How many threads train; 0 means one for each core. The result does not depend on it."},

    {KEY(pipeline.seed), INTEGER(0, INT_MAX), "1",
     "The seed of every random choice. The same as --seed."},
    {KEY(pipeline.workers), INTEGER(0, PS_MAX_WORKERS), "0",
     "How many processes detect, extract and describe each have; 0 chooses by the cores."},
    {KEY(pipeline.window), INTEGER(0, 256), "0",
     "The most frames in the stages at once; 0 chooses by the number of workers."},
    {KEY(pipeline.split_extract), SWITCH, "no",
     "Cut patches in a separate process, to which each frame's scale space must then be sent."},
    {KEY(pipeline.address), TEXT, "",
     "The address at which the decode stage listens for the others: ipc://FOLDER or "
     "tcp://HOST:PORT. If empty, a private folder is used."},
    {KEY(pipeline.remote), TEXT, "",
     "The stages that you start yourself with `patchstream stage`, with commas between them."},
    {KEY(pipeline.direct), SWITCH, "yes",
     "Over TCP, stages take frames on ports of their own, and not by way of the decode stage."},
    {KEY(pipeline.key), TEXT, "",
     "This host's .key file, from `patchstream keys`. Stages need one on any tcp:// address."},
    {KEY(pipeline.server_key), TEXT, "",
     "The .pub file of the host that this one connects to; empty if both use the same key."},
    {KEY(pipeline.clients), TEXT, "",
     "The public keys that may connect to this host: a file of them, or a folder of .pub files."},
    {KEY(pipeline.restarts), INTEGER(0, 1000), "8",
     "How often a stage that dies is started again, if the run makes no progress in between."},
    {KEY(pipeline.stall_seconds), REAL(0, 1e6), "20",
     "A stage counts as hung if it neither answers nor uses the CPU for this long, or if it uses "
     "the CPU for thirty times this long without answering; 0 waits for ever."},

    {KEY(source.live), SWITCH, "no",
     "Play every input at its own pace, and drop frames to keep up. The same as --live."},
    {KEY(source.start), TEXT, "0",
     "The frame, or a time such as 2.5s, at which to start each video. The same as --start."},
    {KEY(source.every), INTEGER(1, INT_MAX), "1",
     "Take one frame in this many. The same as --every."},
    {KEY(source.mask), TEXT, "",
     "An image that is dark where no keypoints are wanted. The same as --mask."},
    {KEY(source.size), TEXT, "",
     "The WIDTHxHEIGHT to ask a camera for, or that of raw frames in a pipe. The same as --size."},
    {KEY(source.rate), REAL(0, 10000), "0",
     "The frame rate of a camera or raw frames, as with --rate; 0 for the camera's own, or 25."},
    {KEY(source.format), TEXT, "",
     "The format of a camera or of raw frames, such as mjpeg, yuyv422 or rgb24; if empty, the "
     "camera's own, or gray for raw frames. The same as --format."},
    {KEY(source.stream), INTEGER(-1, 1000), "-1",
     "Which of a file's video streams to read, from 0; -1 for the largest."},
    {KEY(source.deinterlace), SWITCH, "yes",
     "Use only the first field of a frame that is marked as interlaced."},
    {KEY(source.timeout), REAL(0.05, 1e6), "10",
     "A camera or a network source counts as lost if it sends nothing for this many seconds."},
    {KEY(source.retries), INTEGER(-1, INT_MAX), "-1",
     "How often to try to reopen a lost source, after waits that double from 0.25 s to 2 s. With "
     "-1, a live source is tried for ever, and a file on the web 20 times."},
    {KEY(source.transport), CHOICE("tcp|udp"), "tcp", "The protocol that carries an RTSP stream."},
    {KEY(source.certificate), TEXT, "",
     "A PEM file of the certificates to trust for HTTPS, in place of the system's."},
    {KEY(source.verify), SWITCH, "yes",
     "Refuse an HTTPS server whose certificate is not trusted, or is for another name."},

    {KEY(detector.backend), CHOICE("simd|vlfeat"), "simd",
     "Which difference-of-Gaussians detector to run: our fast one, or VLFeat's slow reference."},
    {KEY(detector.keypoints), INTEGER(1, PS_MAX_KEYPOINTS), "1000",
     "The most keypoints in a frame, counting each orientation. The same as --keypoints."},
    {KEY(detector.orientations), INTEGER(1, 4), "1",
     "The most orientations to give one point. Each counts as a keypoint."},
    {KEY(detector.peak_threshold), REAL(0, 1), "0.002",
     "The weakest response that gives a keypoint, for pixels in [0, 1]. A lower value finds more "
     "points in dim pictures, but also more noise."},
    {KEY(detector.fill), SWITCH, "yes",
     "Add finer and fainter points when there are too few, and take none from plain noise."},
    {KEY(detector.edge_threshold), REAL(1, 1000), "8",
     "The largest ratio of a point's two principal curvatures. A higher value admits points on "
     "edges, whose position along the edge is uncertain."},
    {KEY(detector.spread), REAL(0, 4), "0.25",
     "How much lower a point ranks for having stronger ones near it; 0 takes the strongest."},
    {KEY(detector.scale_preference), REAL(-2, 2), "0.2",
     "Points are ranked by response times sigma to this power."},
    {KEY(detector.ranking), REAL(0, 30), "10",
     "How much weight the model's learned ranking has in choosing among points; 0 for none."},
    {KEY(detector.mask_margin), REAL(0, 100), "4",
     "The least distance from a keypoint to the dark parts of the mask, in multiples of its sigma. "
     "At 17, no patch overlaps those parts."},
    {KEY(detector.double_below), INTEGER(0, 1 << 22), "150000",
     "A picture with fewer pixels than this is doubled in size for detection."},
    {KEY(detector.reduce_above), INTEGER(4096, PS_MAX_PIXELS), "2400000",
     "A picture with more pixels than this is halved for detection, repeatedly if need be."},

    {KEY(describer.model), TEXT, "default",
     "The name, file or learner's folder of the model, as given to --model or --from. `random` "
     "makes a new convnet "
     "and `random-hobbesian` a new Hobbesian network from [network]. `random-rbm`, "
     "`random-encoder` and `random-variational` make new models from the sections of those names."},
    {KEY(describer.rbm), TEXT, "auto",
     "The three-way RBM that scores matches, and that the learner starts from. `auto` means the "
     "shipped `rbm`, or `random-rbm` if the convnet is `random`."},
    {KEY(describer.dense), TEXT, "dense",
     "The dense model that follows targets: the shipped one, or a file. --model takes one too."},
    {KEY(describer.precision), CHOICE("int8|float"), "int8",
     "The arithmetic of a convnet and of the nearest-neighbour search. Whatever cannot run in 8 "
     "bits runs in floats regardless."},

    {KEY(camera.calibration), TEXT, "",
     "The camera's intrinsics and lens, as given to --camera. Geometry is then fitted to "
     "undistorted points."},
    {KEY(camera.baseline), REAL(0, PS_MAX_BASELINE), "0",
     "The metres between the two cameras of a rectified pair, or 0. The same as --baseline."},
    {KEY(camera.rig), TEXT, "",
     "A camchain file of Kalibr's, which calibrates both cameras. The same as --rig."},

    {KEY(matcher.ratio), REAL(0.01, 1), "0.95",
     "A match's distance must be below this fraction of that to the second nearest descriptor."},
    {KEY(matcher.geometry), CHOICE("none|homography|fundamental|similarity|affine|essential|auto"),
     "auto", "The kind of two-view geometry that matches must fit. The same as --geometry."},
    {KEY(matcher.tolerance), REAL(0.01, 100), "1.5",
     "How far a match may lie from its epipolar line, in pixels of the picture as it is scaled for "
     "detection. A homography allows twice this."},
    {KEY(matcher.min_inliers), INTEGER(8, 10000), "15",
     "If fewer matches than this fit the geometry, the frame gets no geometry and no matches."},
    {KEY(matcher.track_gap), INTEGER(0, 16), "3",
     "How many frames in a row a track's point may be missed, if tracker.memory allows no more."},

    {KEY(matcher.rbm_score), SWITCH, "no",
     "Add the three-way RBM's score to each match in the records, as its fourth element."},
    {KEY(matcher.rbm_veto), SWITCH, "no",
     "Drop the matches whose RBM score is above matcher.rbm_limit, before the geometry is fitted."},
    {KEY(matcher.rbm_limit), REAL(0, 100), "0.5",
     "The highest score that passes the veto, as a fraction of unrelated patches' mean score."},

    {KEY(tracker.align), SWITCH, "yes",
     "Follow points by aligning their patches. Without this, every frame is matched by descriptors "
     "alone."},
    {KEY(tracker.keyframe_interval), INTEGER(1, INT_MAX), "20",
     "About one frame of a video in this many is a keyframe, and with --loops at least one in "
     "six."},
    {KEY(tracker.refill), REAL(0, 1), "0.85",
     "The tracker also detects keypoints as soon as less than this share of its points is left."},
    {KEY(tracker.rig_refill), REAL(0, 1), "0.6",
     "The same for two calibrated cameras, whose motion needs fewer points, and time to spare."},
    {KEY(tracker.memory), REAL(0, 3600), "2",
     "Seconds for which a lost point is looked for, so that it can come back under its old id."},
    {KEY(tracker.dense), SWITCH, "no",
     "Hold every track of a video by its dense features too, as targets are held. It costs several "
     "times as much."},
    {KEY(tracker.despeckle), SWITCH, "yes",
     "Ignore small bright marks that do not move with the scene: a projector's dots, snow, rain."},
    {KEY(tracker.simulate), SWITCH, "yes",
     "If two stills do not match as they are, try simulated tilts, reversed contrast and edges."},

    {KEY(places.min_matches), INTEGER(8, 10000), "20",
     "`locate` calls a frame verified only if this many matches fit the geometry."},
    {KEY(places.shortlist), INTEGER(1, 1000), "20",
     "How many of the frames that rank best `locate` matches with the query."},

    {KEY(loops.places), INTEGER(2, 100000), "2000",
     "How many places --loops keeps, at up to 100 kB each. The oldest are forgotten."},
    {KEY(loops.gap), INTEGER(1, 100000), "20",
     "The fewest frames between the two ends of a loop in video."},
    {KEY(loops.min_matches), INTEGER(15, 1000), "30",
     "The fewest matches of a loop. A higher value misses more loops, and risks fewer false ones."},
    {KEY(loops.min_share), REAL(0, 1), "0.07",
     "A loop must also match this share of the points that the poorer of its two places has."},
    {KEY(loops.max_zoom), REAL(1, 100), "1.5",
     "No loop joins two frames if one shows the place more than this many times as large."},

    {KEY(colmap.motion), REAL(0, 10), "0.02",
     "A frame becomes a view once its tracks have moved this fraction of the picture's "
     "diagonal since the last view."},
    {KEY(colmap.gap), REAL(1, 1e9), "1",
     "There is at most one view for this many frames, unless more are needed for them to overlap."},
    {KEY(colmap.neighbours), INTEGER(1, 1000), "4",
     "Each view is matched with this many before it, and then at growing gaps until one fails."},
    {KEY(colmap.similar), INTEGER(0, 1000), "3",
     "Each view is also matched with this many others that look most like it, and with as many "
     "again from further back, which close loops."},

    {KEY(view.hold), CHOICE("no|yes|auto"), "auto",
     "Serve the live page after the last frame too, until Ctrl-C; `auto` does so at a terminal."},

    {KEY(mining.share), REAL(0.001, 1), "0.25",
     "The share of a video's frames that `match` mines, after its first 300. `learn` mines them "
     "all."},
    {KEY(mining.min_gap), INTEGER(1, 1000), "2",
     "The fewest frames between the two patches of a training pair."},
    {KEY(mining.max_gap), INTEGER(1, 1000), "60",
     "After this many frames, a track that moves starts again from a new first patch."},
    {KEY(mining.coast), INTEGER(0, 100), "60",
     "For how many frames a track may be lost or undetected, and still be paired across the gap."},
    {KEY(mining.min_change), REAL(0, 1), "0.02",
     "A pair is dropped if its patches differ by less than this, measured as 1 - correlation. "
     "Patches under ten frames apart must differ by four times as much."},
    {KEY(mining.min_motion), REAL(0, 1000), "2",
     "A point that moves fewer pixels than this stands still, and gives a pair only when its light "
     "has changed by much more than noise."},

    {KEY(learn.replay), INTEGER(16, 4000000), "32768",
     "How many pairs the replay buffer, from which training draws its batches, can hold. Each "
     "takes 6.3 kB for a network with a 32x32 input."},
    {KEY(learn.interleave), INTEGER(1, PS_MAX_LANES), "32",
     "How many inputs the `learn` command reads at once, a frame from each in turn. Mining takes "
     "memory for each."},
    {KEY(learn.warm_up), INTEGER(0, 4000000), "0",
     "How many pairs to collect before the first update, if that is more than train.batch. `learn` "
     "starts with fewer if its footage ends first."},
    {KEY(learn.updates_per_frame), REAL(0, 100), "0.13",
     "How many updates to make for each frame of a file. Reading the file waits for them."},
    {KEY(learn.publish_every), INTEGER(1, 1000000), "20",
     "How many updates to make before the new weights are tested and, if they pass, put into use."},
    {KEY(learn.gate), SWITCH, "yes",
     "Use a trained model's new weights only if their error on held-out pairs is no higher, and "
     "their drift is within learn.max_drift."},
    {KEY(learn.held_out), INTEGER(32, 8192), "1024",
     "The most pairs to keep out of training, for testing new weights. Drift is measured on a "
     "quarter as many generated patches."},
    {KEY(learn.max_drift), REAL(0, 100), "0.15",
     "How far the descriptors of generated patches may move from those of the starting model, as a "
     "fraction of the distance between unrelated patches."},
    {KEY(learn.adapt_lighting), REAL(0, 1), "0",
     "The factor on augment.lighting and augment.sunlight while a trained convnet learns with "
     "learn.gate on. It can be 0, as learn.rehearsal keeps its tolerance of lighting."},
    {KEY(learn.rehearsal), REAL(0, 1000), "1",
     "With learn.gate on, the weight of a penalty that keeps a trained convnet's descriptors of "
     "generated patches close to the starting model's, so that it does not forget."},
    {KEY(learn.max_reuse), REAL(0, 1e6), "50",
     "While frames come in, training may draw this many pairs for each new pair that is mined. So "
     "it stops when a camera shows nothing new."},
    {KEY(learn.adapt_rate), REAL(0, 1), "0.08",
     "The learning rate of a model that is already trained, as a fraction of optimizer.rate."},
    {KEY(learn.dense_updates), REAL(0, 100), "0.5",
     "How many updates of the dense net to make for each of a trained descriptor; 0 for none."},
    {KEY(learn.dense_rate), REAL(0, 1), "0.002", "The dense net's first learning rate."},
    {KEY(learn.dense_replay), INTEGER(4, 100000), "512",
     "How many pairs of crops the dense net's replay buffer can hold, at 100 kB each."},
    {KEY(learn.max_forgetting), REAL(0, 1), "0.02",
     "How much larger a share of the points of generated video the dense net may miss than the "
     "starting one does."},
    {KEY(learn.steps), INTEGER(1, INT_MAX), "2000",
     "The budget of updates, if neither --minutes nor --steps is given."},
    {KEY(learn.checkpoint_seconds), REAL(0, 1e6), "120",
     "The seconds between saves of the learner's folder, or of the checkpoint of `train`."},

    {KEY(adapt.enabled), SWITCH, "no",
     "Let `track` learn from the clip before it follows the targets. The same as --adapt."},
    {KEY(adapt.updates), INTEGER(1, 100000), "300",
     "How many updates of the dense net that takes. Its time grows with them."},
    {KEY(adapt.rate), REAL(0, 1), "0.002", "The highest learning rate of those updates."},

    {KEY(network.input), INTEGER(8, 64), "32",
     "The side of the patch that a new network takes: 8, 16, 32 or 64."},
    {KEY(network.output), CHOICE("point|gaussian"), "point",
     "`point` outputs a vector, compared by L2 distance. `gaussian` outputs means and log "
     "variances, compared by symmetric KL divergence."},
    {KEY(network.layers), LIST,
     "conv 16 size=4 stride=2 pad=1, batchnorm, relu, conv 32 size=3 stride=2 pad=1, batchnorm, "
     "relu, conv 64 size=3 stride=2 pad=1, batchnorm, relu, dense 128, batchnorm, unit",
     "The layers of a new network. A model that is loaded from a file keeps its own."},

    {KEY(code.kind), CHOICE("keep|none|median|frame"), "keep",
     "The binary code that training gives a convnet or an encoder. `median` thresholds each output "
     "at its median, `frame` takes the signs of a random projection, and `keep` leaves the model's "
     "code as it is."},
    {KEY(code.bits), INTEGER(32, 256), "64",
     "The number of bits in a `frame` code; a multiple of 32."},

    {KEY(train.batch), INTEGER(2, 4096), "256",
     "The matching pairs in an update. An encoder takes their patches singly, so twice as many."},
    {KEY(train.steps), INTEGER(0, INT_MAX), "2000",
     "The most updates that `train` makes. The same as its --steps."},
    {KEY(train.validate_every), INTEGER(1, INT_MAX), "200",
     "The updates between the lines of `train`'s log. With --validate, each line has a score."},
    {KEY(train.patience), INTEGER(0, INT_MAX), "5",
     "Stop after this many validations in a row with no better FPR95; 0 never stops early."},
    {KEY(train.teacher), TEXT, "",
     "A larger model whose descriptors a convnet also learns to copy (distillation); or none."},
    {KEY(train.distillation), REAL(0, 1000), "1", "The weight of that, beside the loss on pairs."},

    {KEY(eval.distance), CHOICE("l2|l1|hamming|js|own"), "own",
     "How `eval` compares descriptors: `js` is the Jensen-Shannon divergence, and `own` is the "
     "model's own distance. The same as --distance."},
    {KEY(eval.normalise), CHOICE("none|l1|l2"), "none",
     "Scale each descriptor to unit length in this norm first. The same as --normalise."},
    {KEY(eval.overlap), REAL(0, 1), "0.3",
     "`eval` of a clip matches frames so far apart that only this share of their tracks is left."},
    {KEY(eval.max_gap), INTEGER(1, 100000), "60", "Those frames are at most this many apart."},
    {KEY(eval.window), INTEGER(1, 4096), "64",
     "A bag of words describes windows of this many pixels a side, but at most half of the "
     "picture's shorter side."},
    {KEY(eval.stride), INTEGER(1, 4096), "4", "Those windows are this many pixels apart."},
    {KEY(eval.cost), REAL(1e-6, 1e6), "1",
     "The weight of the errors of the bag of words' SVM, against the size of its weights."},

    {KEY(loss.kind), CHOICE("triplet|drlim|drlim+|drlim++|drlim+++|exponential|log|rank|rank+"),
     "triplet", "The loss function that a convnet is trained with."},
    {KEY(loss.negatives), CHOICE("hardest|random"), "hardest",
     "How each pair's negative, a patch of another point, is chosen from the batch: the one with "
     "the nearest descriptor, or one at random."},
    {KEY(loss.lookalike), REAL(0, 1), "0.8",
     "Two pairs whose image gradients correlate above this are taken to show the same thing, and "
     "are not used as each other's negatives; 1 turns this off."},
    {KEY(loss.margin), REAL(0, 1000), "1",
     "How much nearer a positive should be than a negative (triplet, rank, rank+)."},
    {KEY(loss.pull), REAL(0, 1000), "1.5",
     "Matching patches that are nearer than this are not pulled closer (drlim+, drlim++, "
     "drlim+++). rank+ pulls them toward this distance."},
    {KEY(loss.push), REAL(0, 1000), "5",
     "The drlim losses push non-matching patches apart only up to this distance."},

    {KEY(optimizer.kind), CHOICE("sgd|momentum|nesterov|rmsprop|adadelta|adadelta-lagged|adam"),
     "momentum", "The update rule; adadelta-lagged divides by the previous step's gradient size."},
    {KEY(optimizer.rate), REAL(0, 100), "1", "The learning rate at the start."},
    {KEY(optimizer.schedule), CHOICE("linear|constant"), "linear",
     "`linear` lowers the learning rate to zero over the budget, and `constant` keeps it."},
    {KEY(optimizer.momentum), REAL(0, 0.9999), "0.9",
     "The decay of the running mean of the gradient (momentum, nesterov, adam)."},
    {KEY(optimizer.decay), REAL(0, 0.99999), "0.99",
     "The decay of the running means of squares (rmsprop, both adadeltas, adam)."},
    {KEY(optimizer.weight_decay), REAL(0, 1), "0.0001", "Strength of the L2 penalty."},
    {KEY(optimizer.clip), REAL(0, 1e9), "0",
     "A longer gradient is shortened to this length; 0 for no limit."},

    {KEY(augment.flips), SWITCH, "yes",
     "Mirror both patches of a pair, and turn them by right angles, in the same random way."},
    {KEY(augment.rotation), REAL(0, 3.2), "0.3", "The most that a patch is turned, in radians."},
    {KEY(augment.zoom), REAL(0, 1), "0.25", "The most that a patch is scaled, in octaves."},
    {KEY(augment.stretch), REAL(0, 1), "0.3",
     "The most that one direction is lengthened and the other shortened, in octaves."},
    {KEY(augment.shift), REAL(0, 0.5), "0.04",
     "The most that a patch is moved, as a share of its width."},
    {KEY(augment.lighting), REAL(0, 2), "0.5",
     "Strength of simulated changes of daylight: tone curves and shading."},
    {KEY(augment.sunlight), REAL(0, 1), "0.6",
     "The share of patches in which only one surface, or one side of a shadow, changes light."},
    {KEY(augment.blur), REAL(0, 1), "0.15", "The share of patches that are blurred."},
    {KEY(augment.compression), REAL(0, 1), "0.1",
     "The share of patches that get simulated compression artefacts."},
    {KEY(augment.noise), REAL(0, 2), "0.15",
     "The most noise that is added, relative to the standard deviation of the patch."},

    {KEY(rbm.input), INTEGER(8, 64), "16",
     "The side of the patches that a new RBM takes: 8, 16, 32 or 64."},
    {KEY(rbm.components), INTEGER(0, PS_MAX_UNITS), "64",
     "How many principal components of a patch a new RBM keeps; 0 uses the pixels as they are."},
    {KEY(rbm.factors), INTEGER(1, PS_MAX_UNITS), "784",
     "The factors of a new RBM. Each multiplies the responses of two filters, one on each patch."},
    {KEY(rbm.hidden), INTEGER(1, PS_MAX_UNITS), "200",
     "The number of a new RBM's hidden (mapping) units."},
    {KEY(rbm.tied), SWITCH, "yes",
     "Use the same filters for both patches. Without this, the RBM can tell a change from its "
     "reverse, but cannot describe a single patch."},
    {KEY(rbm.autoencoder), SWITCH, "no",
     "Make a new RBM a gated autoencoder, which learns to rebuild each patch from its partner."},

    {KEY(rbm_training.share), REAL(0, 1), "0.15",
     "The share of the learner's time that goes to the RBM, in `learn` and `match --learn`."},
    {KEY(rbm_training.batch), INTEGER(2, 4096), "128",
     "The number of matching pairs in an update."},
    {KEY(rbm_training.sweeps), INTEGER(1, 1000), "1",
     "The sweeps of Gibbs sampling in an update: the k of contrastive divergence, CD-k."},
    {KEY(rbm_training.persistent), SWITCH, "no",
     "Go on sampling from where the last update left off (persistent contrastive divergence)."},
    {KEY(rbm_training.negatives), REAL(0, 1), "0.5",
     "The share of the negative phase that comes from random non-matching pairs. The rest comes "
     "from the model's samples, so 0 is plain contrastive divergence."},
    {KEY(rbm_training.rate), REAL(0, 1e6), "0.003",
     "The RBM's first learning rate. It is trained with Adam, and follows optimizer.schedule."},
    {KEY(rbm_training.weight_decay), REAL(0, 1), "0.001", "Strength of the L2 penalty."},
    {KEY(rbm_training.whitening), REAL(0, 1), "0.25",
     "How far a new RBM evens out its components' variances; 1 is full whitening."},
    {KEY(rbm_training.lighting), REAL(0, 1), "0",
     "The factor on augment.lighting and augment.sunlight for the RBM's training patches."},
    {KEY(rbm_training.noise), REAL(0, 10), "1",
     "The deviation of the noise added to a gated autoencoder's input, whose own deviation is 1."},

    {KEY(encoder.method), TEXT, "grbm",
     "The kind of a new encoder (a label-free model): pca, kmeans, grbm, mcrbm or autoencoder."},
    {KEY(encoder.input), INTEGER(8, 64), "16",
     "The side of the patches that a new encoder takes: 8, 16, 32 or 64."},
    {KEY(encoder.components), INTEGER(0, PS_MAX_UNITS), "0",
     "How many principal components of a patch to keep. 0 uses the pixels as they are, and as many "
     "as there are pixels gives ZCA whitening."},
    {KEY(encoder.units), TEXT, "512",
     "The number of centres (kmeans), hidden units (grbm) or covariance units (mcrbm). For an "
     "autoencoder, the sizes of its layers, of which the last is the descriptor."},
    {KEY(encoder.factors), INTEGER(1, PS_MAX_UNITS), "512", "The number of filters of an mcrbm."},
    {KEY(encoder.means), INTEGER(1, PS_MAX_UNITS), "256", "The number of mean units of an mcrbm."},
    {KEY(encoder.neighbourhood), INTEGER(0, 64), "0",
     "Puts an mcrbm's filters on a grid, where each covariance unit starts by pooling a square of "
     "them with this side; 0 for no grid."},
    {KEY(encoder.distance), CHOICE("l2|l1"), "l2", "How a new encoder's descriptors are compared."},
    {KEY(encoder.normalise), CHOICE("none|l1|l2"), "none",
     "Scale each of a new encoder's descriptors to unit length in this norm."},

    {KEY(encoder_training.sample), INTEGER(2, 1 << 20), "32768",
     "The number of patches that the whitening and k-means are fitted to."},
    {KEY(encoder_training.whitening), REAL(0, 1), "1",
     "How far the components' variances are evened out; 1 is full whitening."},
    {KEY(encoder_training.floor), REAL(1e-6, 100), "0.001",
     "This is added to each component's variance before whitening, so that noise is not amplified. "
     "A pixel's variance is 1."},
    {KEY(encoder_training.sparsity), REAL(0, 1000), "0",
     "The weight of the penalty that keeps the units' mean activity near encoder_training.target, "
     "in a grbm or an autoencoder with one layer."},
    {KEY(encoder_training.target), REAL(0.001, 0.999), "0.05",
     "The share of the time that a sparse unit should be on."},
    {KEY(encoder_training.noise), REAL(0, 10), "0",
     "The standard deviation of the noise that is added to the input of an autoencoder or a "
     "Hobbesian network."},
    {KEY(encoder_training.leapfrogs), INTEGER(1, 1000), "20",
     "The number of leapfrog steps in each move of an mcrbm's hybrid Monte Carlo sampler."},
    {KEY(encoder_training.pool_after), INTEGER(0, INT_MAX), "1000",
     "How many updates an mcrbm makes before its pooling weights start to learn."},
    {KEY(encoder_training.pool_pace), REAL(0, 100), "0.02",
     "The learning rate of an mcrbm's pooling weights, as a fraction of optimizer.rate."},

    {KEY(variational.input), INTEGER(8, 64), "32",
     "The side of the patches that a new variational model takes: 8, 16, 32 or 64."},
    {KEY(variational.latents), INTEGER(0, PS_MAX_UNITS / 2.0), "32",
     "The number of its Gaussian latent variables. With 0 it has no decoder, and only clusters."},
    {KEY(variational.clusters), INTEGER(0, PS_MAX_UNITS), "0",
     "The most clusters that it sorts patches into by RIM, or 0. If it has any, their "
     "probabilities are its descriptor."},
    {KEY(variational.encoder), LIST, "dense 256, batchnorm, relu",
     "Its hidden layers, written as in network.layers. A dense layer of outputs is added to them."},
    {KEY(variational.decoder), LIST, "dense 256, tanh, dense 1024",
     "The layers from its latent variables to a patch's pixels."},
    {KEY(variational.likelihood), CHOICE("gaussian|bernoulli"), "gaussian",
     "How pixels scatter about the decoder's output. `bernoulli` suits pictures in two tones."},

    {KEY(variational_training.information), REAL(0, 1e6), "1",
     "The weight of RIM's objective, beside the autoencoder's bound on the log likelihood."},
    {KEY(variational_training.penalty), REAL(0, 1000), "0.001",
     "Strength of RIM's L2 penalty on weights. A higher value leaves fewer clusters in use."},

    {KEY(dense_training.layers), LIST, "",
     "The layers of a new dense net, which the preset `dense-model` gives."},
    {KEY(dense_training.reader), LIST, "batchnorm, dense 96, relu, dense 64, relu, dense 15",
     "The layers of its reader, from the evidence for a place to the confidence in it."},
    {KEY(dense_training.batch), INTEGER(1, 64), "6",
     "The pairs of pictures in an update of the net."},
    {KEY(dense_training.rate), REAL(0, 1), "0.008", "The net's highest learning rate."},
    {KEY(dense_training.real), REAL(0, 1), "0.8",
     "The share of the last pairs whose background is a real chain. It rises to this from 0."},
    {KEY(dense_training.videos), INTEGER(1, 100000), "1500",
     "How many invented videos the reader learns from, after the net's updates."},
    {0},
};

ps_settings ps_config_settings(ps_config *config)
{
    return (ps_settings){keys, config};
}

void ps_config_defaults(ps_config *config)
{
    memset(config, 0, sizeof *config);
    ps_settings_reset(ps_config_settings(config));
}

int ps_config_read_camera(ps_config *config, ps_error *error)
{
    ps_camera *cameras = config->matcher.cameras;
    ps_rig *rig = &config->tracker.rig;
    const float baseline = config->camera.baseline;
    if (*config->camera.rig && (*config->camera.calibration || baseline > 0))
        return PS_REFUSE(error, "a rig's file has the whole calibration, so it goes with no other "
                                "camera or baseline");
    if (baseline > 0 && !*config->camera.calibration)
        return PS_REFUSE(error, "a baseline needs the cameras' calibration, FX,FY,CX,CY");
    if (*config->camera.calibration)
        PS_TRY(ps_camera_parse(&cameras[0], config->camera.calibration, error));
    if (baseline > 0)
        *rig = ps_rig_rectified(&cameras[0], baseline);
    if (*config->camera.rig) {
        PS_TRY(ps_rig_read(rig, config->camera.rig, error));
        cameras[0] = rig->cameras[0];
    }
    if (!cameras[0].count && config->matcher.geometry == PS_GEOMETRY_ESSENTIAL)
        return PS_REFUSE(error, "the geometry `essential` needs a calibration: give --camera "
                                "FX,FY,CX,CY, or set camera.calibration");
    cameras[1] = cameras[0];
    return PS_OK;
}

ps_trainer_config ps_config_trainer(const ps_config *config)
{
    ps_config defaults;
    ps_config_defaults(&defaults);
    return (ps_trainer_config){.isa = (ps_isa)config->cpu.isa,
                               .batch = config->train.batch,
                               .loss = config->loss,
                               .optimizer = config->optimizer,
                               .default_optimizer =
                                   config->optimizer.kind == defaults.optimizer.kind &&
                                   config->optimizer.rate == defaults.optimizer.rate,
                               .augment = config->augment,
                               .rbm = config->rbm_training,
                               .encoder = config->encoder_training,
                               .variational = config->variational_training,
                               .adapt_lighting = config->learn.adapt_lighting,
                               .rehearsal = config->learn.rehearsal,
                               .teacher = config->train.teacher,
                               .distillation = config->train.distillation};
}

ps_start_config ps_config_start(const ps_config *config)
{
    return (ps_start_config){.seed = (uint64_t)config->pipeline.seed,
                             .network = config->network,
                             .rbm = config->rbm,
                             .encoder = config->encoder,
                             .variational = config->variational,
                             .code_kind = config->code.kind,
                             .code_bits = config->code.bits,
                             .trainer = ps_config_trainer(config)};
}

ps_eval_config ps_config_eval(const ps_config *config)
{
    return (ps_eval_config){config->eval.distance, config->eval.normalise,
                            ps_config_arithmetic(config), (uint64_t)config->pipeline.seed};
}

ps_online_config ps_config_online(const ps_config *config)
{
    return (ps_online_config){config->learn, ps_config_trainer(config), config->cpu.threads,
                              (uint64_t)config->pipeline.seed,
                              config->matcher.rbm_score || config->matcher.rbm_veto};
}

/* Every key that does not change what `train` makes is written with its default. */
static int write_training_settings(const void *settings, const ps_span *stored, ps_bytes *text,
                                   ps_error *error)
{
    ps_config parsed, copy;
    ps_config_defaults(&parsed);
    if (stored)
        PS_TRY(ps_settings_parse(ps_config_settings(&parsed), stored->data, stored->size,
                                 "its settings", error));
    const ps_config *config = stored ? &parsed : settings;
    ps_config_defaults(&copy);
    copy.pipeline.seed = config->pipeline.seed;
    memcpy(copy.describer.model, config->describer.model, sizeof copy.describer.model);
    copy.network = config->network;
    copy.code = config->code;
    copy.train = config->train;
    copy.eval.distance = config->eval.distance;
    copy.eval.normalise = config->eval.normalise;
    copy.loss = config->loss;
    copy.optimizer = config->optimizer;
    copy.augment = config->augment;
    copy.encoder = config->encoder;
    copy.encoder_training = config->encoder_training;
    copy.variational = config->variational;
    copy.variational_training = config->variational_training;
    copy.rbm = config->rbm;
    copy.rbm_training = config->rbm_training;
    ps_settings_write(ps_config_settings(&copy), text);
    return ps_bytes_status(text, error);
}

ps_offline_config ps_config_offline(const ps_config *config)
{
    return (ps_offline_config){.model = config->describer.model,
                               .start = ps_config_start(config),
                               .eval = ps_config_eval(config),
                               .threads = config->cpu.threads,
                               .steps = config->train.steps,
                               .validate_every = config->train.validate_every,
                               .patience = config->train.patience,
                               .write_settings = write_training_settings,
                               .settings = config};
}
