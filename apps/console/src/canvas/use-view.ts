import { useReactFlow } from '@xyflow/react';
import { useEditor } from './editor-store';
import { cornerOf, NODE_SIZE, type Point } from './model/geometry';

const frame = (): DOMRect => (document.querySelector('.canvas') as Element).getBoundingClientRect();

export function useView(): { centre: () => Point; reveal: (path: string) => void } {
  const editor = useEditor();
  const flow = useReactFlow();
  return {
    centre() {
      const { x, y, width, height } = frame();
      return flow.screenToFlowPosition({ x: x + width / 2, y: y + height / 3 });
    },
    /** Brings a node into view, if it is outside or too small to read. */
    reveal(path) {
      const { x, y } = cornerOf(editor.placed, path);
      const [start, end] = [
        { x, y },
        { x: x + NODE_SIZE.width, y: y + NODE_SIZE.height },
      ].map((point) => flow.flowToScreenPosition(point)) as [Point, Point];
      const { left, top, right, bottom } = frame();
      const zoom = Math.max(flow.getZoom(), 0.6);
      if (zoom === flow.getZoom() && start.x >= left && start.y >= top && end.x <= right && end.y <= bottom) return;
      void flow.setCenter(x + NODE_SIZE.width / 2, y + NODE_SIZE.height / 2, { zoom, duration: 200 });
    },
  };
}
